#include "protocol/rma/origin.h"

namespace mpisecure::rma {
namespace {

// A target holds the results that it has yet to send. This bounds them, and their number.
constexpr std::size_t kMostFetched = 768 * kKiB;
constexpr std::size_t kCostOfAFetch = 64;
// For shorter runs of a scattered operation, a copy costs less than records of their own.
constexpr std::size_t kLeastStreamedRun = 64 * kKiB;
// With its runs and its operand.
constexpr std::size_t kLongestPieceFrame = 30 * kKiB;
static_assert(kLongestPieceFrame < kMostBehindLock);

} // namespace

bool Origin::may_send(const Target& target, std::size_t frame_size) {
    return !target.peer->send.is_far_behind() && target.fetch_cost < kMostFetched &&
           (!target.awaits_lock || target.behind_lock + frame_size <= kMostBehindLock);
}

Origin::Fetch& Origin::add_fetch(Target& target, std::uint8_t action, std::size_t size,
                                 Operation* operation, Byte* result) {
    const bool is_long = size > kLongestInline;
    Fetch& fetch = fetches_.acquire();
    fetch.size = static_cast<std::uint32_t>(size);
    fetch.cost =
        static_cast<std::uint32_t>(kCostOfAFetch + (is_long && action == MPISECURE_GET ? 0 : size));
    fetch.target = &target;
    fetch.operation = operation;
    fetch.result = result;
    target.fetch_cost += fetch.cost;
    target.streamed_gets += is_long ? 1 : 0;
    target.plain_fetches += operation == nullptr ? 1 : 0;
    return *(latest_.fetch = &fetch);
}

// This and the next give the room for the operand.
Writer Origin::add_piece(Target& target, Effect effect, const Run& run, const RunList* scattered,
                         Operation* operation, Byte* result) {
    const auto size = static_cast<std::uint32_t>(run.length);
    const bool is_long = size > kLongestInline;
    const std::size_t rest = (is_atomic(effect.action) ? kReductionSize : 0) +
                             (has_result(effect.action) ? sizeof(Fetch::id) : 0) +
                             (scattered != nullptr ? scattered->encoded_size() : 0) +
                             (is_long ? 0 : operand_size(effect.action, size));
    const auto action = static_cast<std::uint8_t>(static_cast<unsigned>(effect.action) |
                                                  (scattered != nullptr ? Piece::kScattered : 0U));
    Writer out = sender_.add_one_sided(*target.peer,
                                       Piece{action, target.window.id, run.offset, size}, rest);
    if (is_atomic(effect.action)) {
        out.put(effect.operation);
        out.put(effect.type);
    }
    if (has_result(effect.action)) {
        out.put(add_fetch(target, effect.action, size, operation, result).id);
    } else {
        target.has_unconfirmed_writes = true;
    }
    if (scattered != nullptr)
        scattered->write(out);
    target.behind_lock += frame::size_of<Piece>() + rest;
    return out;
}

// The room has no address unless the access can be a repeat. A target refuses a piece with all its
// repeats, so those of a dynamic window stay apart.
Bytes Origin::repeat_piece(Target& target, const PlainAccess& access, std::uint64_t offset) {
    const auto distance = static_cast<std::int64_t>(offset - latest_.offset);
    if (latest_.frames != sender_.one_sided_frames() || latest_.target != &target ||
        latest_.effect != std::bit_cast<std::uint64_t>(access.effect) ||
        latest_.size != access.size || latest_.repeats == UINT8_MAX ||
        access.size * (latest_.repeats + 2U) > kLongestInline ||
        !std::in_range<std::int32_t>(distance) || target.window.is_dynamic)
        return {};
    const Bytes room = Sender::extend_one_sided(
        *target.peer, sizeof(std::int32_t) + operand_size(access.effect.action, access.size));
    if (room.empty())
        return {};
    Piece::repeats_before(room.data() - latest_.after_count) = ++latest_.repeats;
    latest_.after_count += room.size();
    target.behind_lock += room.size();
    if (has_result(access.effect.action)) {
        Fetch& before = *latest_.fetch;
        before.repeat = &add_fetch(target, access.effect.action, access.size, nullptr,
                                   static_cast<Byte*>(access.result));
        before.repeat->is_awaited = false;
    }
    Writer out(room);
    out.put(static_cast<std::uint32_t>(distance));
    return out.spare();
}

// A lone fetch needs no flush, so there is nothing to gather it with. Sent at once, it also
// overlaps with whatever the program does until it waits.
void Origin::send_if_due(Target& target, bool is_awaited) {
    if ((is_awaited && !target.awaits_lock) || sender_.has_gathered_enough(*target.peer)) {
        sender_.wake(*target.peer);
        sender_.flush();
    }
}

bool Origin::try_send(Target& target, const PlainAccess& access, std::uint64_t offset) {
    const std::size_t operand = operand_size(access.effect.action, access.size);
    if (access.size > kLongestInline || !target.unsent.empty() ||
        !may_send(target, frame::kMaxFixedSize + operand))
        return false;
    ++counters_.active_sends;
    const bool is_first_fetch = target.fetch_cost == 0 && has_result(access.effect.action);
    Byte* room = repeat_piece(target, access, offset).data();
    if (room == nullptr) {
        const Writer piece = add_piece(target, access.effect, run_of(offset, access.size), nullptr,
                                       nullptr, static_cast<Byte*>(access.result));
        room = piece.spare().data();
        latest_ = {.frames = sender_.one_sided_frames(),
                   .target = &target,
                   .effect = std::bit_cast<std::uint64_t>(access.effect),
                   .size = access.size,
                   .after_count = piece.capacity() - frame::size_of<Piece>(),
                   .fetch = latest_.fetch};
    }
    latest_.offset = offset;
    copy_piece(bytes_at(access.operand, operand), room);
    send_if_due(target, is_first_fetch);
    return true;
}

void Origin::start(Target& target, const Access& access, std::uint64_t offset,
                   Completion completion) {
    ++counters_.active_sends;
    Operation& operation = operations_.acquire();
    operation.origin = this;
    operation.target = &target;
    operation.pieces.emplace(access, offset, upcalls_);
    operation.completion = completion;
    // Only the program may release a layout.
    if (completion.done == nullptr && !operation.pieces->has_layouts())
        operation.completion.when = MPISECURE_ANYWHERE;
    ++target.operations;
    operation.outstanding.number = ++target.last_number;
    target.outstanding.push_back(operation.outstanding);
    target.unsent.push_back(operation);
    behind_.push_back(target);
    send_pieces(target);
}

bool Origin::send_pieces(Target& target) {
    const bool was_fetching = target.fetch_cost != 0;
    bool any = false;
    for (; !target.unsent.empty(); any = true) {
        Operation& operation = target.unsent.front();
        const std::size_t streamed = stream_size(operation);
        const bool writes = !has_result(operation.pieces->effect().action);
        if (!may_send(target,
                      streamed != 0 && !writes ? frame::kMaxFixedSize : kLongestPieceFrame) ||
            (streamed != 0 && (writes ? target.awaits_lock : operation.inline_fetches != 0)))
            break;
        streamed != 0 ? add_stream(operation, streamed) : add_next_piece(operation);
        if (operation.pieces->left() == 0) {
            operation.unlink();
            finish_if_done(operation);
        }
        send_if_due(target, streamed != 0);
    }
    if (target.unsent.empty())
        target.unlink();
    else if (target.awaits_lock && target.flushes == target.flushes_answered)
        send_sync(target, Sync::flush); // whose answer shows that the lock is ours
    else if (!any)
        return false;
    if (!target.unsent.empty())
        send_gathered(target);
    send_if_due(target, !was_fetching && target.fetch_cost != 0);
    return true;
}

[[gnu::noinline]] bool Origin::send_unsent() {
    bool any = false;
    for (Target* next = &behind_.front(); next != nullptr;)
        any = send_pieces(*std::exchange(next, behind_.after(*next))) || any;
    return any;
}

// Zero unless the next piece is a long one.
std::size_t Origin::stream_size(Operation& operation) {
    Pieces& pieces = operation.pieces.value();
    const Effect effect = pieces.effect();
    if (std::min(pieces.left(), longest_piece(effect.action)) <= kLongestInline)
        return 0;
    RunCursor& local = has_result(effect.action) ? pieces.result : pieces.operand;
    std::size_t size = std::min({pieces.left(), pieces.target.block().length, local.block().length,
                                 longest_piece(effect.action)});
    size -= size % effect.element;
    return size >= std::min(pieces.left(), kLeastStreamedRun) ? size : 0;
}

void Origin::add_stream(Operation& operation, std::size_t size) {
    Pieces& pieces = operation.pieces.value();
    const Effect effect = pieces.effect();
    const bool gets = has_result(effect.action);
    const Bytes local = (gets ? pieces.result : pieces.operand).take_bytes(size);
    add_piece(*operation.target, effect, pieces.cut_long(size), nullptr, &operation, local.data());
    ++operation.streams;
    auto has_left = [](void* context, const Status* /*status*/) {
        Operation& sent = *static_cast<Operation*>(context);
        --sent.streams;
        sent.origin->finish_if_done(sent);
    };
    if (!gets)
        sender_.stream_one_sided(*operation.target->peer, local, has_left, &operation);
}

void Origin::add_next_piece(Operation& operation) {
    Pieces& pieces = operation.pieces.value();
    const Effect effect = pieces.effect();
    const std::size_t size = pieces.cut(runs_);
    const Writer operand =
        add_piece(*operation.target, effect, run_of(runs_.runs()[0].offset, size),
                  runs_.is_scattered() ? &runs_ : nullptr, &operation, nullptr);
    pieces.gather_operand(operand.spare());
    operation.inline_fetches += has_result(effect.action) ? 1U : 0U;
}

void Origin::send_sync(Target& target, Sync::Step step) {
    sender_.add_one_sided(*target.peer, Sync{step, target.window.id, target.window.rank});
    target.has_unconfirmed_frames = step != Sync::flush;
    if (step == Sync::flush) {
        ++target.flushes;
        target.has_unconfirmed_writes = false;
    } else if (step < Sync::unlock) {
        target.awaits_lock = true;
        target.behind_lock = 0;
    }
}

Origin::Fetch& Origin::answered(const Peer& from, std::uint32_t id) {
    Fetch* fetch = fetches_.find(id);
    expect(fetch != nullptr && fetch->target->peer == &from && fetch->is_awaited,
           "it answers a one-sided operation that was not sent");
    fetch->target->awaits_lock = false;
    return *fetch;
}

[[gnu::flatten]] void Origin::on_reply(Peer& from, Reader& in) {
    Fetch& fetch = answered(from, frame::read<Reply>(in).fetch_id);
    if (fetch.size > kLongestInline) {
        fetch.is_awaited = false;
        auto has_come = [](void* context, const Status* /*status*/) {
            Fetch& whole = *static_cast<Fetch*>(context);
            whole.operation->origin->end_fetch(whole);
        };
        return receiver_.receive_stream(from, {fetch.result, fetch.size, nullptr}, nullptr,
                                        {has_come, &fetch, MPISECURE_ANYWHERE});
    }
    for (Fetch* next = &fetch; next != nullptr; end_fetch(*std::exchange(next, next->repeat))) {
        const ConstBytes result = in.take(next->size);
        if (next->operation == nullptr)
            copy_piece(result, next->result);
        else if (!next->operation->is_refused)
            next->operation->pieces.value().result.scatter(result);
    }
}

void Origin::on_refusal(Peer& from, const Refusal& refusal) {
    Fetch& fetch = answered(from, refusal.fetch_id);
    if (fetch.operation != nullptr)
        fetch.operation->is_refused = true;
    if (fetch.operation == nullptr || fetch.operation->completion.done == nullptr)
        fetch.target->has_refused = true;
    for (Fetch* next = &fetch; next != nullptr;)
        end_fetch(*std::exchange(next, next->repeat));
}

void Origin::end_fetch(Fetch& fetch) {
    const bool is_long = fetch.size > kLongestInline;
    Operation* operation = fetch.operation;
    fetch.target->fetch_cost -= fetch.cost;
    fetch.target->streamed_gets -= is_long ? 1 : 0;
    fetch.target->plain_fetches_answered += operation == nullptr ? 1 : 0;
    fetches_.release(fetch);
    if (operation != nullptr) {
        --(is_long ? operation->streams : operation->inline_fetches);
        finish_if_done(*operation);
    }
}

void Origin::on_sync(Peer& from, const Sync& sync) {
    WindowState& window = windows_.of(sync.window);
    expect(sync.step <= Sync::refused && sync.rank < window.targets.size(),
           "a window has no such step or rank");
    if (sync.step == Sync::post) {
        ++window.posts[sync.rank];
        return;
    }
    expect(window.targets[sync.rank] != nullptr, "it answers a flush that was not sent");
    Target& target = *window.targets[sync.rank];
    expect(target.peer == &from &&
               (sync.step == Sync::refused || target.flushes_answered < target.flushes),
           "it answers a flush that was not sent");
    target.awaits_lock = false;
    if (sync.step == Sync::refused)
        target.has_refused = true;
    else
        ++target.flushes_answered;
}

void Origin::finish_if_done(Operation& operation) {
    if (operation.pieces.value().left() == 0 && operation.inline_fetches + operation.streams == 0)
        finished_.add(operation);
}

[[gnu::noinline]] bool Origin::report_finished(Caller caller) {
    bool any = false;
    for (Operation* ended = nullptr; (ended = finished_.take(caller)) != nullptr; any = true) {
        --ended->target->operations;
        ended->outstanding.unlink();
        report(ended->completion,
               {ended->is_refused ? MPISECURE_REFUSED : MPISECURE_DONE, {}, 0, 0});
        ended->pieces.value().release_layouts(upcalls_);
        operations_.release(*ended);
    }
    return any;
}

} // namespace mpisecure::rma
