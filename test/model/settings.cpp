#include "settings.h"

#include <cstdlib>
#include <sstream>

namespace model {
namespace {

// A name without MPIR_CVAR_, and then its values.
using Choices = std::initializer_list<const char*>;

const Choices shared_settings = {
    "CH4_SECURE_CIPHER aes256gcm auto auto", "CH4_SECURE_SCOPE network",
    "CH4_SECURE_BCAST generic relay relay",  "CH4_SECURE_ALLGATHER generic relay arrival doubling",
    "CH4_SECURE_ALLTOALL generic arrival",   "CH4_SECURE_GATHER generic arrival arrival",
    "CH4_SECURE_REDUCE generic tree tree",
};

// Ranks may differ in these.
const Choices own_settings = {
    "CH4_SECURE_EAGER_LIMIT 0 256 2K 64K 1M 8M",
    "CH4_SECURE_EAGER_MEMORY 0 1M",
    "CH4_SECURE_RECORD_SIZE 1025 8K 256K",
    "CH4_SECURE_UNEXPECTED_MEMORY 0 64K",
    "CH4_SECURE_MATCH_CAPACITY 0 1 256",
    "CH4_SECURE_HELPER_THREADS 0 1",
    "CH4_SECURE_REKEY_RECORDS 5 100",
    "CH4_SECURE_REKEY_BYTES 1M",
    "CH4_SECURE_PROGRESS_THREAD yes no",
};

// MPICH's own. Where an algorithm cannot serve a call, MPICH falls back to its usual choice.
const Choices algorithms = {
    "DEVICE_COLLECTIVES none",
    "BARRIER_INTRA_ALGORITHM nb smp dissemination",
    "BARRIER_INTER_ALGORITHM nb",
    ("BCAST_INTRA_ALGORITHM binomial nb smp scatter_recursive_doubling_allgather "
     "scatter_ring_allgather"),
    "BCAST_INTER_ALGORITHM nb",
    "IBCAST_TREE_KVAL 3 4",
    "IBCAST_TREE_TYPE knomial_1 knomial_2",
    "IBCAST_TREE_PIPELINE_CHUNK_SIZE 4096 65536",
    "IBCAST_RING_CHUNK_SIZE 4096 65536",
    ("IBCAST_INTRA_ALGORITHM sched_binomial sched_smp sched_scatter_recursive_doubling_allgather "
     "sched_scatter_ring_allgather tsp_tree tsp_scatterv_recexch_allgatherv tsp_ring"),
    "IBCAST_SCATTERV_KVAL 3 4",
    "IBCAST_ALLGATHERV_RECEXCH_KVAL 3 4",
    "GATHER_INTRA_ALGORITHM binomial nb",
    "GATHER_INTER_ALGORITHM linear local_gather_remote_send nb",
    "IGATHER_INTRA_ALGORITHM tsp_tree",
    "IGATHER_TREE_KVAL 3 4",
    "IGATHER_INTER_ALGORITHM sched_long sched_short",
    "GATHERV_INTRA_ALGORITHM linear nb",
    "GATHERV_INTER_ALGORITHM nb",
    "IGATHERV_INTRA_ALGORITHM tsp_linear",
    "IGATHERV_INTER_ALGORITHM tsp_linear",
    "SCATTER_INTRA_ALGORITHM binomial nb",
    "SCATTER_INTER_ALGORITHM linear nb remote_send_local_scatter",
    "ISCATTER_INTRA_ALGORITHM tsp_tree",
    "ISCATTER_TREE_KVAL 3 4",
    "ISCATTER_INTER_ALGORITHM sched_linear sched_remote_send_local_scatter",
    "SCATTERV_INTRA_ALGORITHM linear nb",
    "SCATTERV_INTER_ALGORITHM nb",
    "ISCATTERV_INTRA_ALGORITHM tsp_linear",
    "ISCATTERV_INTER_ALGORITHM tsp_linear",
    "ALLGATHER_INTRA_ALGORITHM brucks nb recursive_doubling ring",
    "ALLGATHER_INTER_ALGORITHM nb",
    "IALLGATHER_RECEXCH_KVAL 3 4",
    "IALLGATHER_BRUCKS_KVAL 3 4",
    ("IALLGATHER_INTRA_ALGORITHM sched_ring sched_brucks sched_recursive_doubling tsp_ring "
     "tsp_brucks tsp_recexch_doubling tsp_recexch_halving"),
    "ALLGATHERV_INTRA_ALGORITHM brucks nb recursive_doubling ring",
    "ALLGATHERV_INTER_ALGORITHM nb",
    "IALLGATHERV_RECEXCH_KVAL 3 4",
    "IALLGATHERV_BRUCKS_KVAL 3 4",
    ("IALLGATHERV_INTRA_ALGORITHM sched_brucks sched_recursive_doubling sched_ring "
     "tsp_recexch_doubling tsp_recexch_halving tsp_ring tsp_brucks"),
    "ALLTOALL_INTRA_ALGORITHM brucks nb pairwise pairwise_sendrecv_replace scattered",
    "ALLTOALL_INTER_ALGORITHM nb",
    ("IALLTOALL_INTRA_ALGORITHM sched_brucks sched_inplace sched_pairwise sched_permuted_sendrecv "
     "tsp_ring tsp_brucks tsp_scattered"),
    "ALLTOALLV_INTRA_ALGORITHM nb pairwise_sendrecv_replace scattered",
    "ALLTOALLV_INTER_ALGORITHM nb",
    "IALLTOALLV_INTRA_ALGORITHM sched_blocked sched_inplace tsp_scattered tsp_blocked tsp_inplace",
    "ALLTOALLW_INTRA_ALGORITHM nb pairwise_sendrecv_replace scattered",
    "ALLTOALLW_INTER_ALGORITHM nb",
    "IALLTOALLW_INTRA_ALGORITHM sched_blocked sched_inplace tsp_blocked tsp_inplace",
    "REDUCE_INTRA_ALGORITHM binomial nb smp reduce_scatter_gather",
    "REDUCE_INTER_ALGORITHM nb",
    "IREDUCE_TREE_KVAL 3 4",
    "IREDUCE_TREE_TYPE knomial_1 knomial_2",
    "IREDUCE_TREE_PIPELINE_CHUNK_SIZE 4096 65536",
    "IREDUCE_RING_CHUNK_SIZE 4096 65536",
    "IREDUCE_TREE_BUFFER_PER_CHILD 1",
    ("IREDUCE_INTRA_ALGORITHM sched_smp sched_binomial sched_reduce_scatter_gather tsp_tree "
     "tsp_ring"),
    "ALLREDUCE_INTRA_ALGORITHM nb smp recursive_doubling reduce_scatter_allgather",
    "ALLREDUCE_INTER_ALGORITHM nb",
    "IALLREDUCE_TREE_KVAL 3 4",
    "IALLREDUCE_TREE_TYPE knomial_1 knomial_2",
    "IALLREDUCE_TREE_PIPELINE_CHUNK_SIZE 4096 65536",
    "IALLREDUCE_TREE_BUFFER_PER_CHILD 1",
    "IALLREDUCE_RECEXCH_KVAL 3 4",
    ("IALLREDUCE_INTRA_ALGORITHM sched_naive sched_smp sched_recursive_doubling "
     "sched_reduce_scatter_allgather tsp_recexch_single_buffer tsp_recexch_multiple_buffer "
     "tsp_tree "
     "tsp_ring tsp_recexch_reduce_scatter_recexch_allgatherv"),
    ("REDUCE_SCATTER_INTRA_ALGORITHM nb noncommutative pairwise recursive_doubling "
     "recursive_halving"),
    "REDUCE_SCATTER_INTER_ALGORITHM nb",
    "IREDUCE_SCATTER_RECEXCH_KVAL 3 4",
    ("IREDUCE_SCATTER_INTRA_ALGORITHM sched_noncommutative sched_recursive_doubling sched_pairwise "
     "sched_recursive_halving tsp_recexch"),
    ("REDUCE_SCATTER_BLOCK_INTRA_ALGORITHM noncommutative recursive_doubling pairwise "
     "recursive_halving nb"),
    "REDUCE_SCATTER_BLOCK_INTER_ALGORITHM nb",
    "IREDUCE_SCATTER_BLOCK_RECEXCH_KVAL 3 4",
    ("IREDUCE_SCATTER_BLOCK_INTRA_ALGORITHM sched_noncommutative sched_recursive_doubling "
     "sched_pairwise sched_recursive_halving tsp_recexch"),
    "SCAN_INTRA_ALGORITHM nb smp recursive_doubling",
    "ISCAN_INTRA_ALGORITHM sched_smp sched_recursive_doubling tsp_recursive_doubling",
    "EXSCAN_INTRA_ALGORITHM nb recursive_doubling",
    "IEXSCAN_INTRA_ALGORITHM sched_recursive_doubling",
    "INEIGHBOR_ALLGATHER_INTRA_ALGORITHM tsp_linear",
    "INEIGHBOR_ALLGATHERV_INTRA_ALGORITHM tsp_linear",
    "INEIGHBOR_ALLTOALL_INTRA_ALGORITHM tsp_linear",
    "INEIGHBOR_ALLTOALLV_INTRA_ALGORITHM tsp_linear",
    "INEIGHBOR_ALLTOALLW_INTRA_ALGORITHM tsp_linear",
};

void vary(Random& random, Choices settings, int one_in, std::string& text) {
    for (const char* setting : settings) {
        std::istringstream stream(setting);
        std::vector<std::string> words;
        for (std::string word; stream >> word;)
            words.push_back(word);
        const std::string name = "MPIR_CVAR_" + words[0];
        const std::string& value = words[random.between(1, length_of(words) - 1)];
        if (random.one_in(one_in))
            setenv(name.c_str(), value.c_str(), 0);
        if (const char* set = std::getenv(name.c_str()))
            text.append(" ").append(words[0]).append("=").append(set);
    }
}

} // namespace

std::string draw_settings(Random plan, int rank) {
    std::string text;
    const int way = plan.below(4);
    Random own = plan.at(rank);
    if (way > 0) {
        vary(plan, shared_settings, 2, text);
        vary(own, own_settings, 3, text);
    }
    if (way == 3)
        vary(plan, algorithms, 2, text);
    return text;
}

} // namespace model
