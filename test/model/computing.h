// Targets that compute. They stay outside MPI until the other ranks have finished with them, so
// the step hangs unless the progress thread serves them.
#pragma once

#include "communicator.h"

namespace model {

class Computing {
  public:
    // Collective. Draws the ranks that compute, of which there may be none.
    Computing(Step& step, const Communicator& comm);
    Computing(const Computing&) = delete;
    Computing& operator=(const Computing&) = delete;
    ~Computing();

    // Every rank makes its passive-target accesses between these two calls, with no collective
    // call among them.
    void await_origins();
    void report_finished() const;

  private:
    std::vector<int> ranks_;
    bool computes_ = false;
    int origins_ = 0;
    int finished_ = 0; // the window's memory
    MPI_Win window_ = MPI_WIN_NULL;
};

} // namespace model
