#include "coll/choice.h"

namespace mpisecure {
namespace {

// `doubling` keeps a packed copy of all blocks.
constexpr std::size_t kMostDoubled = 4 * kMiB;
// From this size, MPICH's broadcast is a scatter and an allgather, which cross to a node twice.
constexpr std::size_t kLeastScattered = 12 * kKiB;
// Up to this size, MPICH's all-to-all is Bruck's.
constexpr std::size_t kLargestTiny = 256;
// Below this, a message within a host costs less than planning a call.
constexpr std::size_t kLeastScannedOnHost = 512;

class Chooser {
  public:
    Chooser(Algorithm setting, const mpisecure_arguments& call, const CommShape& comm,
            const Thresholds& thresholds)
        : setting_(setting), call_(call), comm_(comm), thresholds_(thresholds) {}

    [[nodiscard]] Begin* broadcast() const {
        if (forced())
            return begin_relayed_broadcast;
        if (comm_.nodes == 1)
            return sealing_once_pays() ? begin_relayed_broadcast : nullptr;
        if (comm_.ranks == 2 || (!has_two_levels() && call_.block < kLeastScattered))
            return nullptr;
        return call_.block < thresholds_.least_sealed_once_broadcast ? begin_small_broadcast
                                                                     : begin_relayed_broadcast;
    }

    [[nodiscard]] Begin* allgather() const {
        const bool may_double = call_.block <= kMostDoubled / comm_.ranks;
        if (setting_ == Algorithm::doubling && may_double)
            return begin_doubling_allgather;
        if (forced())
            return setting_ == Algorithm::arrival ? begin_direct_allgather : begin_ring_allgather;
        if (comm_.nodes == 1 && !sealing_once_pays())
            return nullptr;
        // With one rank on each node, MPICH's own crosses to each node once too.
        const bool is_short = call_.block < thresholds_.least_sealed_once &&
                              call_.block * comm_.ranks < thresholds_.least_direct_flat;
        if (comm_.nodes == comm_.ranks && (comm_.ranks == 2 || is_short))
            return nullptr;
        if (may_double && is_tiny() && has_many_nodes())
            return begin_doubling_allgather;
        return comm_.nodes <= thresholds_.most_nodes_direct ? begin_direct_allgather
                                                            : begin_ring_allgather;
    }

    // In place, MPICH's needs no copy of the whole buffer.
    [[nodiscard]] Begin* alltoall() const {
        if (call_.in_place)
            return nullptr;
        if (forced())
            return begin_exchange;
        const bool is_short =
            has_two_levels() ? is_tiny() && has_many_nodes() : call_.block <= kLargestTiny;
        return comm_.ranks == 2 || (is_short && !call_.varying) ? nullptr : begin_exchange;
    }

    // MPICH's binomial tree seals a block again at each level.
    [[nodiscard]] Begin* gather_or_scatter() const {
        if (forced() || (has_two_levels() && (call_.varying || !is_tiny() || !has_many_nodes())))
            return begin_exchange;
        return comm_.ranks > 2 && call_.block > thresholds_.most_bundled_apart ? begin_exchange
                                                                               : nullptr;
    }

    [[nodiscard]] Begin* reduction() const {
        const bool by_node = forced() || has_two_levels();
        if (call_.block >= (by_node            ? thresholds_.least_pipelined
                            : comm_.ranks == 2 ? thresholds_.least_pipelined_pair
                                               : thresholds_.least_pipelined_flat))
            return begin_pipelined_reduction;
        if (!by_node)
            return nullptr;
        return call_.collective == MPISECURE_REDUCE ? begin_pipelined_reduction
                                                    : begin_small_allreduce;
    }

    // MPICH's sends its data both ways.
    [[nodiscard]] Begin* scan() const {
        return has_two_levels() || (comm_.nodes == 1 && call_.block < kLeastScannedOnHost)
                   ? nullptr
                   : begin_scan;
    }

    [[nodiscard]] Begin* for_background() const {
        switch (call_.collective) {
        case MPISECURE_BCAST:
            return begin_lenient_broadcast;
        case MPISECURE_ALLGATHER:
            return call_.block < thresholds_.least_sealed_once &&
                           call_.block <= kMostDoubled / comm_.ranks
                       ? begin_doubling_allgather
                       : begin_direct_allgather;
        case MPISECURE_REDUCE:
            return begin_pipelined_reduction;
        case MPISECURE_BARRIER:
        case MPISECURE_ALLREDUCE:
            return begin_small_allreduce;
        case MPISECURE_SCAN:
        case MPISECURE_EXSCAN:
            return begin_scan;
        case MPISECURE_REDUCE_SCATTER:
            return has_many_nodes() && call_.block <= kLargestTiny ? nullptr : begin_reduce_scatter;
        default:
            return (call_.collective == MPISECURE_ALLTOALL && call_.in_place) ||
                           (!call_.varying && has_many_nodes())
                       ? nullptr
                       : begin_exchange;
        }
    }

  private:
    [[nodiscard]] bool forced() const { return setting_ != Algorithm::automatic; }
    [[nodiscard]] bool has_two_levels() const {
        return comm_.nodes > 1 && comm_.nodes < comm_.ranks;
    }
    [[nodiscard]] bool has_many_nodes() const {
        return comm_.nodes >= thresholds_.least_nodes_logarithmic;
    }
    [[nodiscard]] bool is_tiny() const {
        return call_.block <= kLargestTiny &&
               call_.block * comm_.ranks / comm_.nodes <= thresholds_.most_logarithmic;
    }
    [[nodiscard]] bool sealing_once_pays() const {
        return comm_.ranks > 2 && call_.block >= thresholds_.least_sealed_once_flat &&
               !(comm_.nodes == 1 && comm_.unsealed_within_nodes);
    }

    Algorithm setting_;
    const mpisecure_arguments& call_;
    const CommShape& comm_;
    const Thresholds& thresholds_;
};

// In the other v-forms, only a block's sender and receiver know its size.
bool is_empty(const mpisecure_arguments& call) {
    return call.block == 0 && call.collective != MPISECURE_BARRIER &&
           (!call.varying || call.collective == MPISECURE_ALLGATHER);
}

} // namespace

Algorithm setting_for(const CollectiveSettings& settings, mpisecure_collective collective) {
    switch (collective) {
    case MPISECURE_BCAST:
        return settings.bcast;
    case MPISECURE_ALLGATHER:
        return settings.allgather;
    case MPISECURE_ALLTOALL:
        return settings.alltoall;
    case MPISECURE_GATHER:
    case MPISECURE_SCATTER:
        return settings.gather;
    default:
        return settings.reduce;
    }
}

Begin* choose_algorithm(Algorithm setting, const mpisecure_arguments& call, const CommShape& comm,
                        const Thresholds& thresholds) {
    if (setting == Algorithm::generic || comm.ranks < 2 || is_empty(call))
        return nullptr;
    const Chooser chooser(setting, call, comm, thresholds);
    switch (call.collective) {
    case MPISECURE_BCAST:
        return chooser.broadcast();
    case MPISECURE_ALLGATHER:
        return chooser.allgather();
    case MPISECURE_ALLTOALL:
        return chooser.alltoall();
    case MPISECURE_GATHER:
    case MPISECURE_SCATTER:
        return chooser.gather_or_scatter();
    case MPISECURE_SCAN:
    case MPISECURE_EXSCAN:
        return chooser.scan();
    case MPISECURE_REDUCE_SCATTER:
        return nullptr;
    default:
        return chooser.reduction();
    }
}

Begin* choose_for_background(Algorithm setting, const mpisecure_arguments& call,
                             const CommShape& comm, const Thresholds& thresholds) {
    if (setting == Algorithm::generic || comm.ranks < 2 || is_empty(call))
        return nullptr;
    return Chooser(setting, call, comm, thresholds).for_background();
}

} // namespace mpisecure
