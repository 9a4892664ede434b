#include "coll/choice.h"

#include "coll/exchange.h"
#include "coll/grouping.h"
#include "coll/relay.h"

namespace mpisecure {
namespace {

// Below this, a second seal costs less than a handshake. doc/performance.md has the figures.
constexpr std::size_t kLeastSealedOnce = 256 * kKiB;
// Up to this, MPICH's logarithmic all-to-all sends far fewer records.
constexpr std::size_t kLargestLogarithmic = 256;
// Above this, talking to every rank costs too many connections.
constexpr std::size_t kMostDirectRanks = 64;

Algorithm forced(const CollectiveSettings& settings, mpisecure_collective collective) {
    if (collective == MPISECURE_BCAST)
        return settings.bcast;
    return collective == MPISECURE_ALLGATHER ? settings.allgather : settings.alltoall;
}

} // namespace

bool may_serve(const CollectiveSettings& settings, const mpisecure_shape& shape) {
    if (shape.block == 0 || shape.ranks < 2)
        return false;
    if (const Algorithm algorithm = forced(settings, shape.collective);
        algorithm != Algorithm::automatic)
        return algorithm != Algorithm::generic;
    if (shape.ranks == 2)
        return false;
    // In place, MPICH's needs no copy of the whole buffer.
    if (shape.collective == MPISECURE_ALLTOALL)
        return !shape.in_place && shape.block > kLargestLogarithmic;
    return shape.block >= kLeastSealedOnce;
}

Algorithm choose_algorithm(const CollectiveSettings& settings, const mpisecure_shape& shape,
                           const CommView& comm) {
    if (!may_serve(settings, shape))
        return Algorithm::generic;
    const bool fits_budget =
        shape.collective == MPISECURE_ALLTOALL || shape.block <= Exchange::kBudget;
    if (const Algorithm algorithm = forced(settings, shape.collective);
        algorithm != Algorithm::automatic)
        return algorithm == Algorithm::arrival && !fits_budget ? Algorithm::relay : algorithm;

    // Grouping has been slower than this wherever it was measured.
    if (shape.collective == MPISECURE_ALLTOALL)
        return Algorithm::arrival;
    if (comm.node_groups.count() == 1)
        return Algorithm::generic; // nothing is sealed
    const bool direct = shape.collective == MPISECURE_ALLGATHER && fits_budget &&
                        comm.node_groups.largest() == 1 && shape.ranks <= kMostDirectRanks;
    return direct ? Algorithm::arrival : Algorithm::relay;
}

std::unique_ptr<Collective> begin_collective(Algorithm algorithm, Messaging& messaging,
                                             CommView& comm, const Call& call) {
    if (algorithm == Algorithm::relay)
        return std::make_unique<Relay>(messaging, comm, call);
    if (algorithm == Algorithm::arrival)
        return std::make_unique<Exchange>(messaging, comm, call);
    return std::make_unique<Grouping>(messaging, comm, call);
}

} // namespace mpisecure
