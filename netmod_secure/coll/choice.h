// Which algorithm serves a call. It depends only on what all ranks share.
#pragma once

#include "coll/collective.h"
#include "settings/settings.h"

namespace mpisecure {

// False where the answer is MPICH's own whatever the communicator view, which then need not be
// made.
bool may_serve(const CollectiveSettings& settings, const mpisecure_shape& shape);

Algorithm choose_algorithm(const CollectiveSettings& settings, const mpisecure_shape& shape,
                           const CommView& comm);

// For any algorithm but `automatic` and `generic`.
std::unique_ptr<Collective> begin_collective(Algorithm algorithm, Messaging& messaging,
                                             CommView& comm, const Call& call);

} // namespace mpisecure
