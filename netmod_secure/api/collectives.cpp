// The C entry points for collective calls.
#include "api/entry.h"
#include "coll/choice.h"

using namespace mpisecure;

// What the core keeps of an intracommunicator.
struct mpisecure_comm {
    mpisecure_comm_shape shape{};
    bool in_one_world = false;
    CallHistory* history = nullptr;
    std::uint64_t calls = 0;
    // Made when an algorithm may need it, because it is large.
    std::optional<CommView> view;

    // Of the latest call.
    Algorithm algorithm = Algorithm::generic;
    std::optional<SizeClaim> claim;
};

namespace {

struct Members {
    explicit Members(const mpisecure_comm_shape& comm)
        : world_ranks(comm.size), nodes(comm.size),
          in_one_world(mpisecure_host_members(comm.host, world_ranks.data(), nodes.data())) {}

    std::vector<std::uint32_t> world_ranks;
    std::vector<std::uint32_t> nodes;
    bool in_one_world;
};

Algorithm algorithm_for(mpisecure_comm& comm, const mpisecure_shape& shape) {
    const Settings& settings = runtime->settings();
    if (!comm.in_one_world || !may_serve(settings.collectives, shape))
        return Algorithm::generic;
    if (!comm.view) {
        Members members(comm.shape);
        comm.view.emplace(comm.shape.context, comm.shape.rank, std::move(members.world_ranks),
                          members.nodes, settings.scope == Scope::network);
    }
    return choose_algorithm(settings.collectives, shape, *comm.view);
}

} // namespace

mpisecure_comm* mpisecure_make_comm(const mpisecure_comm_shape* shape) {
    return or_fail([=](Engine& /*engine*/) {
        auto comm = std::make_unique<mpisecure_comm>();
        const Members members(comm->shape = *shape);
        comm->in_one_world = members.in_one_world;
        if (members.in_one_world)
            comm->history = runtime->size_check().history_of(shape->context, members.world_ranks);
        return comm.release();
    });
}

void mpisecure_free_comm(mpisecure_comm* comm) {
    delete comm;
}

bool mpisecure_count_collective(mpisecure_comm* comm, const mpisecure_shape* shape) {
    return or_fail([=](Engine& /*engine*/) {
        ++comm->calls;
        comm->algorithm = algorithm_for(*comm, *shape);
        const bool ours = comm->algorithm != Algorithm::generic;
        if (comm->history != nullptr)
            comm->claim = comm->history->count_call(shape->block, ours);
        return ours;
    });
}

mpisecure_collective_op* mpisecure_begin_collective(mpisecure_comm* comm,
                                                    const mpisecure_call* call) {
    return or_fail([=](Engine& engine) {
        return reinterpret_cast<mpisecure_collective_op*>(
            begin_collective(comm->algorithm, engine, comm->view.value(),
                             {*call, comm->calls - 1, comm->claim})
                .release());
    });
}

bool mpisecure_step_collective(mpisecure_collective_op* op) {
    auto* collective = reinterpret_cast<Collective*>(op);
    const bool finished = or_fail([=](Engine& /*engine*/) { return collective->step(); });
    if (finished)
        delete collective;
    return finished;
}
