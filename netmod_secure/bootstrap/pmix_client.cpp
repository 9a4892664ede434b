#include "bootstrap/pmix_client.h"

#include "base/descriptor.h"
#include "base/loaded_library.h"
#include "bootstrap/upcalls.h"
#include "config.h"
#include "keys/scheduler.h"

#include <algorithm>
#include <array>
#include <atomic>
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
    mpisecure_upcall_fail(concat("this job's launcher speaks PMIx, and ", cause,
                                 ". Start it with srun --mpi=pmi2, or with mpich-secure's mpiexec")
                              .c_str());
}

std::atomic<bool> has_missed_a_value;

} // namespace

const char* mpisecure_pmix_advice(void) {
    return has_missed_a_value && started_by_srun()
               ? ". Slurm's PMIx plugin can lose data when its direct connections are off or its "
                 "fence is a tree: then use srun --mpi=pmi2"
               : "";
}

#ifdef HAVE_PMIX

namespace {

// PMIx's macros for these structures call its library by name, so we fill them ourselves.
pmix_info_t pmix_entry(std::string_view key, const pmix_value_t& value) {
    pmix_info_t entry{};
    key.copy(entry.key, sizeof entry.key - 1);
    entry.value = value;
    return entry;
}

pmix_info_t pmix_flag(std::string_view key) {
    return pmix_entry(key, {PMIX_BOOL, {.flag = true}});
}

// PMIx only copies the text.
pmix_value_t pmix_text(const char* text) {
    return {PMIX_STRING, {.string = const_cast<char*>(text)}};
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
    decltype(PMIx_Publish)* publish = MPISECURE_FIND(library, PMIx_Publish);
    decltype(PMIx_Lookup)* look_up = MPISECURE_FIND(library, PMIx_Lookup);
    decltype(PMIx_Error_string)* error_string = MPISECURE_FIND(library, PMIx_Error_string);
};

const PmixFunctions& pmix() {
    static const PmixFunctions functions;
    return functions;
}

pmix_proc_t pmix_self;
mpisecure_pmix_job pmix_job;
std::span<const int> pmix_nodes; // by rank
bool uses_name_service;          // for values and barriers, in place of puts and fences

pmix_proc_t pmix_process(pmix_rank_t rank) {
    pmix_proc_t process = pmix_self;
    process.rank = rank;
    return process;
}

// Without the flag, a server waits for a key that may never come.
PmixValue get_pmix_value(pmix_rank_t rank, const char* key) {
    const pmix_proc_t owner = pmix_process(rank);
    const pmix_info_t at_once = pmix_flag(PMIX_IMMEDIATE);
    pmix_value_t* found = nullptr;
    const pmix_status_t status = pmix().get(&owner, key, &at_once, 1, &found);
    return {status == PMIX_SUCCESS ? found : nullptr, free_pmix_value};
}

// -1 if there is none, as MPICH expects. The standard's type is PMIX_UINT32, but Slurm gives
// PMIX_APPNUM as an int.
int get_pmix_number(pmix_rank_t rank, const char* key) {
    const PmixValue value = get_pmix_value(rank, key);
    if (value && value->type == PMIX_UINT32 && value->data.uint32 <= INT_MAX)
        return static_cast<int>(value->data.uint32);
    if (value && value->type == PMIX_INT && value->data.integer >= 0)
        return value->data.integer;
    return -1;
}

// Empty if there is none.
std::string get_pmix_text(pmix_rank_t rank, const char* key) {
    const PmixValue value = get_pmix_value(rank, key);
    return value && value->type == PMIX_STRING && value->data.string != nullptr ? value->data.string
                                                                                : "";
}

pmix_info_t within_this_job() {
    return pmix_entry(PMIX_RANGE, {PMIX_DATA_RANGE, {.range = PMIX_RANGE_NAMESPACE}});
}

std::string published_name(pmix_rank_t rank, std::string_view key) {
    return concat(key, "@", rank, "@", pmix_job.name);
}

pmix_status_t publish_text(std::string_view key, const char* text) {
    const std::array entries{pmix_entry(published_name(pmix_self.rank, key), pmix_text(text)),
                             within_this_job()};
    return pmix().publish(entries.data(), entries.size());
}

// Leaves the text empty if there is none.
pmix_status_t look_up_text(pmix_rank_t rank, std::string_view key, std::string& text) {
    pmix_pdata_t found{};
    published_name(rank, key).copy(found.key, sizeof found.key - 1);
    const pmix_info_t range = within_this_job();
    const pmix_status_t status = pmix().look_up(&found, 1, &range, 1);
    if (found.value.type == PMIX_STRING && found.value.data.string != nullptr) {
        text = found.value.data.string;
        std::free(found.value.data.string);
    }
    return status;
}

// By polling, because Open MPI gives up on a lookup that waits for more than a few seconds.
bool wait_until_published(pmix_rank_t rank, std::string_view key) {
    using std::chrono::milliseconds;
    for (milliseconds pause(1);; pause = std::min(2 * pause, milliseconds(100))) {
        std::string text;
        if (const pmix_status_t status = look_up_text(rank, key, text);
            status != PMIX_ERR_NOT_FOUND)
            return status == PMIX_SUCCESS;
        std::this_thread::sleep_for(pause);
    }
}

// Arrivals pass up a binary tree, so rank 0 publishes last.
bool barrier_by_name_service() {
    static unsigned long barriers = 0;
    const std::string key = concat("secure-barrier-", ++barriers);
    for (const pmix_rank_t child : {2 * pmix_self.rank + 1, 2 * pmix_self.rank + 2})
        if (child < pmix_nodes.size() && !wait_until_published(child, key))
            return false;
    return publish_text(key, "yes") == PMIX_SUCCESS && wait_until_published(0, key);
}

// A server drops a rank that disconnects from any fence that has begun, and so spoils it. So after
// a restart, no fence may begin until all of this node's ranks have connected again.
void wait_for_restarts_on_node(const std::string& key) {
    if (!mpisecure_pmix_put(key.c_str(), "yes") || pmix().commit() != PMIX_SUCCESS)
        fail("its server refuses a value");
    for (pmix_rank_t rank = 0; rank < pmix_nodes.size(); ++rank) {
        if (rank == pmix_self.rank || pmix_nodes[rank] != pmix_nodes[pmix_self.rank])
            continue;
        while (get_pmix_text(rank, key.c_str()).empty())
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

// Under Open MPI, the server may see a rank disconnect before it has noted that the rank finalized.
// It then leaves one rank out of every later fence. Slurm has no name service, and no such race.
void rejoin_pmix_job(unsigned long start) {
    const std::string key = concat("secure-restart-", start);
    const pmix_status_t status = publish_text(key, "yes");
    uses_name_service = status == PMIX_SUCCESS;
    if (status == PMIX_ERR_NOT_SUPPORTED)
        wait_for_restarts_on_node(key);
    else if (status != PMIX_SUCCESS)
        fail("PMIx_Publish says: ", pmix().error_string(status));
}

// Each rank's node, numbered from zero. Empty if one has no name, or this node gets too many ranks.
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
    const int on_this_node = get_pmix_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE);
    if (on_this_node > 0 && std::ranges::count(nodes, nodes[pmix_self.rank]) > on_this_node)
        return {};
    return nodes;
}

// Slurm gives PMIX_NODEID only for this node's ranks, and PMIx 5 then answers for the others with
// this node's. Open MPI gives no names in a large job.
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
    pmix_nodes = *new std::vector(find_pmix_nodes()); // outlives exit handlers
}

} // namespace

void mpisecure_pmix_connect(void) try {
    const ReservedStandardStreams not_for_pmix;
    if (const pmix_status_t status = pmix().init(&pmix_self, nullptr, 0); status != PMIX_SUCCESS)
        fail("PMIx_Init says: ", pmix().error_string(status));
} catch (const std::exception& error) {
    fail_in_pmix(concat("we cannot join it: ", error.what()));
}

const mpisecure_pmix_job* mpisecure_pmix_start(void) try {
    static unsigned long starts = 0;
    if (!started_with_pmix())
        return nullptr;
    mpisecure_pmix_connect();
    if (++starts == 1)
        learn_pmix_job();
    else
        rejoin_pmix_job(starts);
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
    if (uses_name_service)
        return publish_text(key, value) == PMIX_SUCCESS;
    pmix_value_t text = pmix_text(value);
    return pmix().put(PMIX_GLOBAL, key, &text) == PMIX_SUCCESS;
}

bool mpisecure_pmix_barrier(void) {
    if (uses_name_service)
        return barrier_by_name_service();
    const pmix_proc_t everyone = pmix_process(PMIX_RANK_WILDCARD);
    const pmix_info_t collect = pmix_flag(PMIX_COLLECT_DATA);
    return pmix().commit() == PMIX_SUCCESS &&
           pmix().fence(&everyone, 1, &collect, 1) == PMIX_SUCCESS;
}

bool mpisecure_pmix_get(uint32_t rank, const char* key, char* value, size_t capacity) {
    std::string text;
    if (uses_name_service)
        look_up_text(rank, key, text);
    else
        text = get_pmix_text(rank, key);
    has_missed_a_value = has_missed_a_value || text.empty();
    if (text.empty() || text.size() >= capacity)
        return false;
    std::memcpy(value, text.c_str(), text.size() + 1);
    return true;
}

#else

const mpisecure_pmix_job* mpisecure_pmix_start(void) {
    if (started_with_pmix())
        fail_in_pmix("mpich-secure was built without it");
    return nullptr;
}

// Without a start, nothing calls these.
void mpisecure_pmix_connect(void) {}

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
