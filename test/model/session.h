// An MPI session, with a communicator of all ranks.
#pragma once

#include "communicator.h"

#include <memory>

namespace model {

class Session {
  public:
    Session(bool threads, int ranks);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    const Communicator& world() const { return *world_; }

  private:
    MPI_Session handle_ = MPI_SESSION_NULL;
    std::unique_ptr<Communicator> world_;
};

// For a communicator that has every rank, in order.
Communicator whole_world(MPI_Comm handle, const char* name, int ranks);

} // namespace model
