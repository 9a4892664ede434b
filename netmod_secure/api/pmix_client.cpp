#include "api/pmix_client.h"

#include "api/host.h"
#include "base/loaded_library.h"
#include "config.h"
#include "keys/scheduler.h"

#include <climits>
#include <map>
#include <memory>
#include <thread>
#include <unistd.h>
#include <vector>

#ifdef HAVE_PMIX
#include <pmix.h>
#endif

using namespace mpisecure;

namespace {

[[noreturn]] void fail_in_pmix(const std::string& cause) {
    mpisecure_host_fail(concat("this job's launcher speaks PMIx, and ", cause,
                               ". Start it with srun --mpi=pmi2, or with mpich-secure's mpiexec")
                            .c_str());
}

} // namespace

#ifdef HAVE_PMIX

namespace {

// PMIx's macros for these structures call its library by name, so we fill them ourselves.
pmix_info_t pmix_flag(std::string_view key) {
    pmix_info_t flag{};
    key.copy(flag.key, sizeof flag.key - 1);
    flag.value.type = PMIX_BOOL;
    flag.value.data.flag = true;
    return flag;
}

void free_pmix_value(pmix_value_t* value) {
    if (value->type == PMIX_STRING)
        std::free(value->data.string);
    std::free(value);
}

using PmixValue = std::unique_ptr<pmix_value_t, void (*)(pmix_value_t*)>;

struct PmixFunctions {
    LoadedLibrary library{"libpmix.so.2", PMIX_FOLDER};
    decltype(PMIx_Init)* init = MPISECURE_FIND(library, PMIx_Init);
    decltype(PMIx_Finalize)* finalize = MPISECURE_FIND(library, PMIx_Finalize);
    decltype(PMIx_Abort)* abort = MPISECURE_FIND(library, PMIx_Abort);
    decltype(PMIx_Put)* put = MPISECURE_FIND(library, PMIx_Put);
    decltype(PMIx_Commit)* commit = MPISECURE_FIND(library, PMIx_Commit);
    decltype(PMIx_Fence)* fence = MPISECURE_FIND(library, PMIx_Fence);
    decltype(PMIx_Get)* get = MPISECURE_FIND(library, PMIx_Get);
    decltype(PMIx_Error_string)* error_string = MPISECURE_FIND(library, PMIx_Error_string);
};

const PmixFunctions& pmix() {
    static const PmixFunctions functions;
    return functions;
}

pmix_proc_t pmix_self;
mpisecure_pmix_job pmix_job;
std::vector<int> pmix_nodes; // by rank

pmix_proc_t pmix_process(pmix_rank_t rank) {
    pmix_proc_t process = pmix_self;
    process.rank = rank;
    return process;
}

// Without the flag, a server waits for a key that may never come.
PmixValue get_pmix_value(pmix_rank_t rank, const char* key, pmix_data_type_t type) {
    const pmix_proc_t owner = pmix_process(rank);
    const pmix_info_t at_once = pmix_flag(PMIX_IMMEDIATE);
    pmix_value_t* found = nullptr;
    const pmix_status_t status = pmix().get(&owner, key, &at_once, 1, &found);
    PmixValue value(status == PMIX_SUCCESS ? found : nullptr, free_pmix_value);
    if (value && value->type != type)
        value.reset();
    return value;
}

// -1 if there is none, as MPICH expects.
int get_pmix_number(pmix_rank_t rank, const char* key) {
    const PmixValue value = get_pmix_value(rank, key, PMIX_UINT32);
    return value && value->data.uint32 <= INT_MAX ? static_cast<int>(value->data.uint32) : -1;
}

// Empty if there is none.
std::string get_pmix_text(pmix_rank_t rank, const char* key) {
    const PmixValue value = get_pmix_value(rank, key, PMIX_STRING);
    return value && value->data.string != nullptr ? value->data.string : "";
}

// A server drops a rank that disconnects from any fence that has begun, and so spoils it. So after
// a restart, no fence may begin until all of this node's ranks have connected again.
void wait_for_restarts_on_node(unsigned long start) {
    const std::string key = concat("secure-restart-", start);
    if (!mpisecure_pmix_put(key.c_str(), "yes") || pmix().commit() != PMIX_SUCCESS)
        fail("its server refuses a value");
    for (pmix_rank_t rank = 0; rank < pmix_nodes.size(); ++rank) {
        if (rank == pmix_self.rank || pmix_nodes[rank] != pmix_nodes[pmix_self.rank])
            continue;
        while (get_pmix_text(rank, key.c_str()).empty())
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

// Each rank's node, numbered from zero. Empty if one has no name.
template <class NameOfNode>
std::vector<int> number_nodes(NameOfNode name_of_node) {
    std::map<std::string, int> numbers;
    std::vector<int> nodes;
    for (int rank = 0; rank < pmix_job.size; ++rank) {
        const std::string name = name_of_node(static_cast<pmix_rank_t>(rank));
        if (name.empty())
            return {};
        nodes.push_back(numbers.emplace(name, numbers.size()).first->second);
    }
    return nodes;
}

// Slurm gives PMIX_NODEID only for this node's ranks, and Open MPI gives no names in a large job.
// Under Open MPI, PMIx_Resolve_peers may never return.
std::vector<int> find_pmix_nodes() {
    std::vector<int> nodes = number_nodes([](pmix_rank_t rank) {
        const int node = get_pmix_number(rank, PMIX_NODEID);
        return node < 0 ? "" : concat(node);
    });
    if (nodes.empty())
        nodes = number_nodes([](pmix_rank_t rank) { return get_pmix_text(rank, PMIX_HOSTNAME); });
    if (nodes.empty())
        fail("PMIx does not say on which node each rank is");
    return nodes;
}

// Only at the first start: what the ranks put later hides some of this.
void learn_pmix_job() {
    const int size = get_pmix_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (size <= 0 || pmix_self.rank >= static_cast<pmix_rank_t>(size))
        fail("PMIx gives no size that fits rank ", pmix_self.rank);
    // Without a server, some releases of PMIx make each rank a job of its own.
    check_pmix_job_size(static_cast<std::uint32_t>(size));
    pmix_job = {pmix_self.nspace, static_cast<int>(pmix_self.rank), size,
                get_pmix_number(pmix_self.rank, PMIX_APPNUM),
                get_pmix_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE)};
    pmix_nodes = find_pmix_nodes();
}

} // namespace

const mpisecure_pmix_job* mpisecure_pmix_start(void) try {
    static unsigned long starts = 0;
    if (!started_with_pmix())
        return nullptr;
    if (const pmix_status_t status = pmix().init(&pmix_self, nullptr, 0); status != PMIX_SUCCESS)
        fail("PMIx_Init says: ", pmix().error_string(status));
    if (++starts == 1)
        learn_pmix_job();
    else
        wait_for_restarts_on_node(starts);
    return &pmix_job;
} catch (const std::exception& error) {
    fail_in_pmix(concat("we cannot join it: ", error.what()));
}

void mpisecure_pmix_stop(void) {
    pmix().finalize(nullptr, 0);
}

void mpisecure_pmix_abort(int exit_code, const char* message) {
    pmix().abort(exit_code, message, nullptr, 0);
    _exit(exit_code);
}

int mpisecure_pmix_map_nodes(int* nodes) {
    std::ranges::copy(pmix_nodes, nodes);
    return std::ranges::max(pmix_nodes) + 1;
}

bool mpisecure_pmix_put(const char* key, const char* value) {
    pmix_value_t text{};
    text.type = PMIX_STRING;
    text.data.string = const_cast<char*>(value); // it is only copied
    return pmix().put(PMIX_GLOBAL, key, &text) == PMIX_SUCCESS;
}

bool mpisecure_pmix_barrier(void) {
    const pmix_proc_t everyone = pmix_process(PMIX_RANK_WILDCARD);
    const pmix_info_t collect = pmix_flag(PMIX_COLLECT_DATA);
    return pmix().commit() == PMIX_SUCCESS &&
           pmix().fence(&everyone, 1, &collect, 1) == PMIX_SUCCESS;
}

bool mpisecure_pmix_get(uint32_t rank, const char* key, char* value, size_t capacity) {
    const PmixValue found = get_pmix_value(rank, key, PMIX_STRING);
    if (!found || found->data.string == nullptr || std::strlen(found->data.string) >= capacity)
        return false;
    std::memcpy(value, found->data.string, std::strlen(found->data.string) + 1);
    return true;
}

#else

const mpisecure_pmix_job* mpisecure_pmix_start(void) {
    if (started_with_pmix())
        fail_in_pmix("mpich-secure was built without it");
    return nullptr;
}

// Without a start, nothing calls these.
void mpisecure_pmix_stop(void) {}

void mpisecure_pmix_abort(int exit_code, const char* /*message*/) {
    _exit(exit_code);
}

int mpisecure_pmix_map_nodes(int* /*nodes*/) {
    return 0;
}

bool mpisecure_pmix_put(const char* /*key*/, const char* /*value*/) {
    return false;
}

bool mpisecure_pmix_barrier(void) {
    return false;
}

bool mpisecure_pmix_get(uint32_t /*rank*/, const char* /*key*/, char* /*value*/,
                        size_t /*capacity*/) {
    return false;
}

#endif
