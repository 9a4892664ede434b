// The C entry points for collective calls.
#include "api/entry.h"
#include "coll/choice.h"

using namespace mpisecure;

// What the core keeps of an intracommunicator.
struct mpisecure_comm {
    mpisecure_comm_shape given{};
    std::optional<CommShape> shape; // none if it spans worlds
    CallHistory* history = nullptr;
    // Those that our algorithms have served.
    std::uint64_t calls = 0;
    std::uint64_t persistent_calls = 0;
    // Made when an algorithm needs it, because it is large.
    std::optional<CommView> view;
};

struct mpisecure_collective_op {
    CommView& comm;
    Begin& begin;
    mpisecure_arguments arguments;
    std::optional<SizeClaim> claim;
    bool persistent;
    bool in_background;
    std::uint64_t number;
    std::uint64_t starts = 0;
    std::vector<std::ptrdiff_t> arrays{};
    RunningCall running{};
};

namespace {

class MpichDatatypes final : public Datatypes {
    void* make_layout(const Region& region) override {
        return mpisecure_upcall_make_layout(region.address, region.size / region.type->size,
                                            region.type->handle);
    }
    std::size_t pack(void* layout, std::size_t offset, Bytes output) override {
        runtime->count_work();
        return mpisecure_upcall_pack(layout, offset, output.data(), output.size());
    }
    std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) override {
        runtime->count_work();
        return mpisecure_upcall_unpack(layout, offset, input.data(), input.size());
    }
    void release(void* layout) override { mpisecure_upcall_release(layout); }
    void copy(ConstBytes from, Byte* to) override {
        runtime->count_work();
        Datatypes::copy(from, to);
    }
    void combine(int operation, const mpisecure_type& type, ConstBytes in, Bytes in_out) override {
        runtime->count_work();
        mpisecure_upcall_combine(operation, &type, in.data(), in_out.data(), in.size() / type.size);
    }
};

// Like the runtime, it is not destroyed at exit.
Datatypes& mpich_datatypes() {
    static auto* const types = new MpichDatatypes;
    return *types;
}

constexpr Thresholds kThresholds;

// Null if some are of other worlds.
std::shared_ptr<const RankMap> map_of(const mpisecure_comm_shape& comm) {
    std::vector<std::uint32_t> world_ranks(comm.size);
    std::vector<std::uint32_t> nodes(comm.size);
    if (!mpisecure_upcall_members(comm.mpich_comm, world_ranks.data(), nodes.data()))
        return nullptr;
    return std::make_shared<RankMap>(std::move(world_ranks), nodes);
}

// MPICH returns early from some empty calls, so that not every rank would count them.
bool has_one_size(const mpisecure_arguments& call) {
    return !call.varying &&
           (call.block != 0 || call.collective == MPISECURE_BCAST ||
            call.collective == MPISECURE_ALLGATHER || call.collective == MPISECURE_ALLTOALL);
}

void keep_arrays(mpisecure_collective_op& op) {
    const std::size_t ranks = op.comm.map->ranks();
    const std::array arrays = {&op.arguments.outgoing.counts, &op.arguments.outgoing.displacements,
                               &op.arguments.incoming.counts, &op.arguments.incoming.displacements};
    op.arrays.reserve(arrays.size() * ranks);
    for (const std::ptrdiff_t** array : arrays)
        if (*array != nullptr)
            *array = &*op.arrays.insert(op.arrays.end(), *array, *array + ranks);
}

} // namespace

mpisecure_comm* mpisecure_make_comm(const mpisecure_comm_shape* shape) {
    return with_engine([=](Engine& /*engine*/) {
        auto comm = std::make_unique<mpisecure_comm>();
        if (const auto map = map_of(comm->given = *shape)) {
            comm->shape = {map->ranks(), map->nodes(), runtime->settings().scope == Scope::network};
            comm->history = runtime->size_check().history_of(shape->context, map->world_ranks());
        }
        return comm.release();
    });
}

bool mpisecure_is_flat(const mpisecure_comm* comm) {
    return comm->shape && (comm->shape->nodes == 1 || comm->shape->nodes == comm->shape->ranks);
}

void mpisecure_free_comm(mpisecure_comm* comm) {
    mpisecure_hold();
    delete comm;
    mpisecure_let_go();
}

mpisecure_collective_op* mpisecure_plan_collective(mpisecure_comm* comm,
                                                   const mpisecure_arguments* arguments,
                                                   mpisecure_form form, bool yields) {
    return with_engine([=](Engine& /*engine*/) -> mpisecure_collective_op* {
        if (!comm->shape)
            return nullptr;
        const Algorithm setting =
            setting_for(runtime->settings().collectives, arguments->collective);
        const bool is_offered = !yields || setting != Algorithm::automatic;
        const bool in_background = form != MPISECURE_BLOCKING && !arguments->operation_is_programs;
        Begin* begin =
            is_offered ? choose_algorithm(setting, *arguments, *comm->shape, kThresholds) : nullptr;
        if (begin == nullptr && is_offered && in_background)
            begin = choose_for_background(setting, *arguments, *comm->shape, kThresholds);
        std::optional<SizeClaim> claim;
        if (comm->history != nullptr && has_one_size(*arguments))
            claim = comm->history->count_call(arguments->block, begin != nullptr);
        if (begin == nullptr)
            return nullptr;
        if (!comm->view)
            comm->view.emplace(comm->given.context, comm->given.rank, map_of(comm->given),
                               comm->shape->unsealed_within_nodes);
        const bool persistent = form == MPISECURE_PERSISTENT;
        auto* op =
            new mpisecure_collective_op{*comm->view,
                                        *begin,
                                        *arguments,
                                        claim,
                                        persistent,
                                        in_background,
                                        persistent ? comm->persistent_calls++ : comm->calls++};
        if (form != MPISECURE_BLOCKING && arguments->varying)
            keep_arrays(*op);
        return op;
    });
}

const mpisecure_arguments* mpisecure_arguments_of(const mpisecure_collective_op* op) {
    return &op->arguments;
}

mpisecure_stepped mpisecure_step_collective(mpisecure_collective_op* op) {
    return with_engine([=](Engine& engine) {
        RunningCall& running = op->running;
        if (!running.collective) {
            // Ranks may start their persistent calls in different orders.
            const std::uint64_t id =
                op->persistent ? persistent_call_id(op->number, op->starts++) : op->number;
            running.collective =
                op->begin({engine, mpich_datatypes(), op->comm, op->arguments, kThresholds, id});
            running.finished = false;
            if (op->claim)
                running.collective->claim_later(*op->claim);
            if (op->in_background)
                runtime->background_calls().add(running);
        }
        if (!running.step()) {
            look_for_transfers();
            return MPISECURE_RUNNING;
        }
        running.unlink();
        const bool truncated = std::exchange(running.collective, nullptr)->call().truncated;
        return truncated ? MPISECURE_FINISHED_TRUNCATED : MPISECURE_FINISHED;
    });
}

void mpisecure_free_collective(mpisecure_collective_op* op) {
    delete op;
}
