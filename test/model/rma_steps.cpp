// Epochs of RMA under each kind of synchronisation.
#include "access.h"
#include "computing.h"
#include "requests.h"
#include "sizes.h"
#include "trail.h"

#include <algorithm>

namespace model {
namespace {

enum class Synchronisation { fence, pscw, lock, lock_all, flush };

Cell draw_cell(Random& plan, int ranks, int cells) {
    const bool scalar = plan.one_in(3);
    const Element& element =
        scalar ? draw_element(plan, {Element::integer, Element::floating, Element::pair})
               : draw_element(plan);
    const Op op = plan.one_in(5) ? Op::replace : draw_predefined_op(plan, element);
    Cell cell = {plan.below(ranks), &element, op, {}, {}};
    cell.block = scalar ? Block{element_type(plan, element), 1}
                        : draw_any_block(plan, element, draw_length(plan, element, 2 * cells));
    cell.data = contents(plan.split(), element, cell.length(), op);
    return cell;
}

class Epochs {
  public:
    explicit Epochs(Step& step) : step_(step), window_(step), comm_(window_.comm()) {
        const int cells = step.plan.between(1, 6);
        std::vector<MPI_Aint> ends(comm_.size(), guard_size);
        std::vector<Block> blocks;
        for (int i = 0; i < cells; i++) {
            Cell& cell = cells_.emplace_back(draw_cell(step.plan, comm_.size(), cells));
            cell.block.displacement = (ends[cell.target] - cell.block.lowest() + 15) / 16 * 16;
            ends[cell.target] = cell.block.highest();
            if (cell.target == comm_.rank())
                blocks.push_back(cell.block);
        }
        const MPI_Aint size =
            blocks.empty() && step.own.one_in(2) ? 0 : (ends[comm_.rank()] + guard_size) / 16 * 16;
        memory_ = std::make_unique<Buffer>(step.own, blocks, window_.open(size), size);
        for_own_cells([&](const Cell& cell, int block) { memory_->store(cell.data, block); });
    }

    void run(Synchronisation synchronisation) {
        accesses_.clear();
        for (Cell& cell : cells_)
            plan_accesses(cell, synchronisation == Synchronisation::flush);
        if (synchronisation == Synchronisation::fence)
            under_fence();
        else if (synchronisation == Synchronisation::pscw)
            under_pscw();
        else
            under_locks(synchronisation);
        // The next epoch must not begin while a rank still reads its window.
        CALL(MPI_Barrier, comm_);
    }

  private:
    static constexpr int any_target = -1;

    template <class Visit>
    void for_own_cells(Visit visit) const {
        int block = 0;
        for (const Cell& cell : cells_)
            if (cell.target == comm_.rank())
                visit(cell, block++);
    }

    // One origin's accumulates to a cell take effect in order, and with flushes so do all its
    // calls.
    void plan_accesses(Cell& cell, bool flushed) {
        Random& plan = step_.plan;
        const bool accumulates = cell.element->family != Element::record;
        const bool scalar = accumulates && cell.length() == 1 && !cell.block.type->derived;
        const int origin = plan.below(comm_.size()), way = plan.below(accumulates ? 6 : 2);
        const bool swaps = way == 5 && scalar && cell.element->family == Element::integer;
        for (int left = way == 0 && !flushed ? 1 : plan.between(1, 4); left > 0; left--) {
            const int anyone = plan.below(comm_.size());
            if (way == 0)
                accesses_.emplace_back(plan, cell, origin,
                                       flushed && plan.one_in(2) ? Verb::get : Verb::put);
            else if (way == 1)
                accesses_.emplace_back(plan, cell, anyone, Verb::get);
            else if (way == 2 && cell.op != Op::replace)
                accesses_.emplace_back(plan, cell, anyone, Verb::accumulate);
            else if (swaps)
                accesses_.emplace_back(plan, cell, origin, Verb::compare_and_swap);
            else
                accesses_.emplace_back(
                    plan, cell, origin,
                    plan.pick({Verb::accumulate, Verb::get_accumulate,
                               scalar ? Verb::fetch_and_op : Verb::get_accumulate}));
        }
    }

    std::vector<Access*> own_accesses(int target) {
        std::vector<Access*> chosen;
        for (Access& access : accesses_)
            if (access.origin() == comm_.rank() &&
                (target == any_target || target == access.target()))
                chosen.push_back(&access);
        return chosen;
    }

    void issue(int target, bool passive) {
        std::vector<MPI_Request> requests;
        std::vector<Access*> requested;
        for (Access* access : own_accesses(target)) {
            access->issue(step_.own, window_, passive ? &requests : nullptr);
            if (requests.size() > requested.size())
                requested.push_back(access);
        }
        complete(step_.own, requests);
        for (Access* access : requested)
            access->check(step_.own);
    }

    void check_accesses(int target) {
        for (Access* access : own_accesses(target))
            access->check(step_.own);
    }

    void check_window() {
        for_own_cells([&](const Cell& cell, int block) { memory_->expect(cell.data, block); });
        memory_->check("the window", latest_call());
    }

    int perhaps(int assertion) { return step_.plan.one_in(2) ? assertion : 0; }

    void under_fence() {
        CALL(MPI_Win_fence, perhaps(MPI_MODE_NOPRECEDE), window_);
        issue(any_target, false);
        CALL(MPI_Win_fence, MPI_MODE_NOSUCCEED | perhaps(MPI_MODE_NOSTORE | MPI_MODE_NOPUT),
             window_);
        check_window();
        check_accesses(any_target);
    }

    void under_pscw() {
        std::vector<int> origins, targets;
        const Random idle = step_.plan.split();
        const auto linked = [&](int origin, int target) {
            return idle.at(origin).at(target).one_in(4) ||
                   std::any_of(accesses_.begin(), accesses_.end(), [&](const Access& access) {
                       return access.origin() == origin && access.target() == target;
                   });
        };
        for (const int rank : step_.own.permutation(comm_.size())) {
            if (linked(rank, comm_.rank()))
                origins.push_back(rank);
            if (linked(comm_.rank(), rank))
                targets.push_back(rank);
        }
        MPI_Group exposed = group_of(comm_, origins), accessed = group_of(comm_, targets);
        const int assertion = step_.plan.one_in(4) ? MPI_MODE_NOCHECK : 0;
        CALL(MPI_Win_post, exposed, assertion, window_);
        if (assertion != 0)
            CALL(MPI_Barrier, comm_);
        CALL(MPI_Win_start, accessed, assertion, window_);
        QUIET(MPI_Group_free, &exposed);
        QUIET(MPI_Group_free, &accessed);
        issue(any_target, false);
        CALL(MPI_Win_complete, window_);
        check_accesses(any_target);
        if (step_.own.one_in(2))
            CALL(MPI_Win_wait, window_);
        else
            for (int done = 0; done == 0;)
                CALL(MPI_Win_test, window_, &done);
        check_window();
    }

    void under_locks(Synchronisation synchronisation) {
        Computing computing(step_, comm_);
        CALL(MPI_Barrier, comm_);
        computing.await_origins();
        if (synchronisation == Synchronisation::lock) {
            for (const int target : step_.own.permutation(comm_.size())) {
                CALL(MPI_Win_lock, step_.own.pick({MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}), target, 0,
                     window_);
                issue(target, true);
                CALL(MPI_Win_unlock, target, window_);
                check_accesses(target);
            }
        } else {
            CALL(MPI_Win_lock_all, perhaps(MPI_MODE_NOCHECK), window_);
            if (synchronisation == Synchronisation::flush)
                flush_each(computing);
            else
                issue(any_target, true);
            CALL(MPI_Win_unlock_all, window_);
            check_accesses(any_target);
        }
        if (synchronisation != Synchronisation::flush)
            computing.report_finished();
        CALL(MPI_Barrier, comm_);
        CALL(MPI_Win_lock, MPI_LOCK_SHARED, comm_.rank(), 0, window_);
        check_window();
        CALL(MPI_Win_unlock, comm_.rank(), window_);
    }

    void flush_each(const Computing& computing) {
        for (Access* access : own_accesses(any_target)) {
            access->issue(step_.own, window_, nullptr);
            const int local = step_.own.below(3);
            if (local == 1)
                CALL(MPI_Win_flush_local, access->target(), window_);
            if (local == 2)
                CALL(MPI_Win_flush_local_all, window_);
            if (local != 0)
                access->check(step_.own);
            if (step_.own.one_in(2))
                CALL(MPI_Win_flush, access->target(), window_);
            else
                CALL(MPI_Win_flush_all, window_);
            access->check(step_.own);
        }
        computing.report_finished();
        CALL(MPI_Barrier, comm_);
        CALL(MPI_Win_sync, window_);
        check_window();
    }

    Step& step_;
    Window window_;
    const Communicator& comm_;
    std::vector<Cell> cells_;
    std::unique_ptr<Buffer> memory_;
    std::vector<Access> accesses_;
};

// The first epoch is of the given kind, and later ones may be of any.
void epochs_step(Step& step, Synchronisation synchronisation) {
    Epochs epochs(step);
    for (int left = step.plan.between(1, 4); left > 0; left--) {
        epochs.run(synchronisation);
        if (step.plan.one_in(3))
            synchronisation = static_cast<Synchronisation>(step.plan.below(5));
    }
}

} // namespace

void add_rma_kinds(Kinds& kinds) {
    const char* names[] = {"rma_fence", "rma_pscw", "rma_lock", "rma_lock_all", "rma_flush"};
    for (int i = 0; i < 5; i++)
        kinds.push_back(
            {names[i], 6, [i](Step& step) { epochs_step(step, static_cast<Synchronisation>(i)); }});
}

} // namespace model
