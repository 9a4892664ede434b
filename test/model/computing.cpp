#include "computing.h"

#include "trail.h"

#include <atomic>
#include <string_view>
#include <unistd.h>

namespace model {
namespace {

// It goes by what should be so. If it looked for the thread, a missing one would pass.
bool has_progress_thread() {
    std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    QUIET(MPI_Get_library_version, version.data(), &length);
    const char* setting = std::getenv("MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD");
    return version.find("ch4:secure") != std::string::npos &&
           (setting == nullptr || std::string_view(setting) == "yes");
}

} // namespace

Computing::Computing(Step& step, const Communicator& comm) {
    ranks_ = step.plan.permutation(comm.size());
    ranks_.resize(step.plan.one_in(3) ? 0 : step.plan.between(1, (comm.size() + 1) / 2));
    computes_ = std::count(ranks_.begin(), ranks_.end(), comm.rank()) > 0;
    origins_ = comm.size() - length_of(ranks_);
    if (ranks_.empty())
        return;
    // A window of its own leaves the step's as it was drawn, even if that has no memory.
    CALL(MPI_Win_create, &finished_, MPI_Aint{sizeof finished_}, 1, MPI_INFO_NULL, comm, &window_);
    QUIET(MPI_Win_set_errhandler, window_, MPI_ERRORS_RETURN);
}

Computing::~Computing() {
    if (window_ != MPI_WIN_NULL)
        CALL(MPI_Win_free, &window_);
}

void Computing::await_origins() {
    if (!computes_ || !has_progress_thread())
        return;
    note_call(true, "computing_until_origins_finish", {Shown(origins_)});
    while (std::atomic_ref(finished_).load() < origins_)
        usleep(100); // a busy loop would starve them where ranks outnumber cores
}

void Computing::report_finished() const {
    if (computes_)
        return;
    const int one = 1;
    for (const int target : ranks_) {
        CALL(MPI_Win_lock, MPI_LOCK_SHARED, target, 0, window_);
        CALL(MPI_Accumulate, &one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window_);
        CALL(MPI_Win_unlock, target, window_);
    }
}

} // namespace model
