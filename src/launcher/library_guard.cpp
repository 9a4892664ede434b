// Stops ranks that start another MPI library, which would talk in clear.
#include "launcher/connections.h"
#include "launcher/launcher.h"

#include <utility>

using namespace mpisecure;

namespace {

bool allowed = false;
bool reported = false;

} // namespace

void mpisecure_allow_other_mpi(void) {
    allowed = true;
}

bool mpisecure_allows_other_mpi(void) {
    return allowed;
}

bool mpisecure_proxy_admit_library(char* const* greeting) {
    for (; *greeting != nullptr; ++greeting)
        if (std::string_view(*greeting) == "secure=1")
            return true;
    if (!allowed && !std::exchange(reported, true))
        attempt([] {
            fail("a rank has started another MPI library, which would not encrypt, so the job is "
                 "stopped. `mpisecure check PROGRAM` says which library, and how to change that: "
                 "usually by `module load mpich-secure`, or by building the program with our "
                 "mpicc. To run it in clear, give mpiexec -allow-other-mpi");
        });
    return allowed;
}

// Open MPI never speaks to a proxy. It stops if it is told to use a component that it does
// not have, and prints that component's name.
const char* mpisecure_proxy_open_mpi_stopper(void) {
    return "mpich-secure stops Open MPI because it would not encrypt. Rebuild the "
           "program with our mpicc or give mpiexec -allow-other-mpi";
}
