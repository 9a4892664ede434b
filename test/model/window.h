// A window of any of MPI's four flavours.
#pragma once

#include "communicator.h"

namespace model {

class Window {
  public:
    // Draws the flavour and the communicator. Nothing is exposed until `open`.
    explicit Window(Step& step);
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window();

    // Collective. Returns this rank's memory.
    void* open(MPI_Aint size);

    operator MPI_Win() const { return handle_; }
    const std::string& shown() const { return name_; }
    const Communicator& comm() const { return comm_; }
    // The offset is in bytes, and a multiple of 16.
    MPI_Aint displacement(int target, MPI_Aint offset) const;

  private:
    enum Flavour { created, allocated, shared, dynamic };

    Step& step_;
    Flavour flavour_;
    Communicator comm_;
    std::string name_;
    std::vector<int> units_;
    std::vector<MPI_Aint> addresses_;
    Bytes storage_;
    MPI_Win handle_ = MPI_WIN_NULL;
};

} // namespace model
