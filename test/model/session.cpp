#include "session.h"

#include "trail.h"

#include <numeric>

namespace model {

Session::Session(bool threads, int ranks) {
    MPI_Info info = MPI_INFO_NULL;
    QUIET(MPI_Info_create, &info);
    QUIET(MPI_Info_set, info, "thread_level",
          threads ? "MPI_THREAD_MULTIPLE" : "MPI_THREAD_SINGLE");
    CALL(MPI_Session_init, info, MPI_ERRORS_RETURN, &handle_);
    QUIET(MPI_Info_free, &info);
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    CALL(MPI_Group_from_session_pset, handle_, "mpi://WORLD", &group);
    CALL(MPI_Comm_create_from_group, group, "model", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    QUIET(MPI_Group_free, &group);
    world_ = std::make_unique<Communicator>(whole_world(comm, "session", ranks));
}

Session::~Session() {
    world_.reset();
    CALL(MPI_Session_finalize, &handle_);
}

Communicator whole_world(MPI_Comm handle, const char* name, int ranks) {
    std::vector<int> members(ranks);
    std::iota(members.begin(), members.end(), 0);
    int rank = 0;
    QUIET(MPI_Comm_rank, handle, &rank);
    return {handle, name, rank, members, {}, handle != MPI_COMM_WORLD};
}

} // namespace model
