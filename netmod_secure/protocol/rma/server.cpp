#include "protocol/rma/server.h"

namespace mpisecure::rma {
namespace {

// A flush and an unlock may follow what fills the allowance.
constexpr std::size_t kMostDeferred = kMostBehindLock + 4 * frame::kMaxFixedSize;
// For each window. An origin that keeps to its own limit stays far below it.
constexpr std::size_t kMostOwed = 32 * kMiB;
constexpr std::size_t kOwedBetweenChecks = kMiB;
constexpr std::size_t kMostMemoryOfAnAnswer = kKiB;

} // namespace

// For each frame that may be answered, with the size of its result.
void Server::note_debt(const Peer& to, std::size_t size) {
    if (to.send.is_far_behind() &&
        (unchecked_ += kMostMemoryOfAnAnswer + size) >= kOwedBetweenChecks)
        check_debt(to);
}

[[gnu::noinline]] void Server::check_debt(const Peer& to) {
    unchecked_ = 0;
    std::size_t owed = to.send.one_sided_memory();
    outflows_.for_each([&](const Outflow& outflow) {
        owed += outflow.peer == &to && outflow.copy ? outflow.run.length : 0;
    });
    expect(owed <= kMostOwed * windows_.size(), "it asks for more than it takes");
}

Effect Server::read_effect(std::uint8_t action, Reader& in) {
    expect(action <= MPISECURE_COMPARE_SWAP, "a one-sided operation is of an unknown kind");
    if (!is_atomic(action))
        return {action, MPISECURE_REPLACE, 1, 0};
    const auto operation = in.get<std::uint8_t>();
    const auto type = in.get<std::uint32_t>();
    if (operation != checked_.operation || type != checked_.type) [[unlikely]] {
        checked_ = {action, operation, 0, type};
        checked_.element = static_cast<std::uint16_t>(upcalls_.element_size(checked_));
    }
    expect(checked_.element != 0, "an accumulate's operation or datatype is unknown");
    return {action, operation, checked_.element, type};
}

Waiter* Server::waiter_for(WindowState& window, const Peer& peer) {
    if (window.waiters.empty()) [[likely]]
        return nullptr;
    const auto found = window.lockers.find(&peer);
    return found != window.lockers.end() ? found->second.waiter : nullptr;
}

[[gnu::noinline]] void Server::defer(Waiter& waiter, frame::Type type, ConstBytes rest) {
    expect(waiter.frames.size() + rest.size() < kMostDeferred,
           "it sends too much before it has the window's lock");
    waiter.frames.push_back(static_cast<Byte>(type));
    waiter.frames.insert(waiter.frames.end(), rest.begin(), rest.end());
}

[[gnu::flatten]] void Server::on_piece(Peer& from, Reader& in) {
    Reader whole = in;
    const auto piece = frame::read<Piece>(in);
    WindowState& window = windows_.of(piece.window);
    const Effect effect = read_effect(piece.action & (Piece::kScattered - 1), in);
    const std::uint32_t fetch_id = has_result(effect.action) ? in.get<std::uint32_t>() : 0;
    const bool is_scattered = (piece.action & Piece::kScattered) != 0;
    const bool is_long = piece.size > kLongestInline;
    expect(piece.size != 0 && (piece.size == effect.element || !is_atomic(effect.action) ||
                               piece.size % effect.element == 0),
           "a piece has no whole number of elements");
    expect(effect.action != MPISECURE_COMPARE_SWAP ||
               (piece.size == effect.element && effect.operation == MPISECURE_REPLACE &&
                !is_scattered),
           "a compare-and-swap is not of one element");
    expect(piece.size <= (is_scattered ? kLongestInline : longest_piece(effect.action)),
           "a piece is too long");
    expect(piece.repeats == 0 ||
               (!is_scattered && std::size_t{piece.size} * (1U + piece.repeats) <= kLongestInline),
           "a piece is repeated that is scattered, or too long for that");
    if (is_scattered)
        scattered_.read(in, piece.size);
    const std::size_t operand = is_long ? 0 : operand_size(effect.action, piece.size);
    const ConstBytes operands = in.take(operand + piece.repeats * (sizeof(std::int32_t) + operand));

    note_debt(from, has_result(effect.action) ? std::size_t{piece.size} * (1U + piece.repeats) : 0);
    if (Waiter* waiter = waiter_for(window, from)) {
        expect(!is_long || has_result(effect.action), "it streams before it has the window's lock");
        defer(*waiter, Piece::kType, whole.take(whole.remaining() - in.remaining()));
    } else if (is_long) {
        serve_long(from, window, piece, effect, fetch_id);
    } else {
        serve(from, window, piece, effect, fetch_id, operands);
    }
}

void Server::serve(Peer& from, WindowState& window, const Piece& piece, Effect effect,
                   std::uint32_t fetch_id, ConstBytes operands) {
    const bool is_scattered = (piece.action & Piece::kScattered) != 0;
    const std::size_t size = piece.size;
    auto for_each_repeat = [&, operand = operand_size(effect.action, size)](auto visit) {
        Reader in(operands);
        for (std::uint64_t offset = piece.offset;;
             offset +=
             static_cast<std::uint64_t>(static_cast<std::int32_t>(in.get<std::uint32_t>()))) {
            visit(offset, in.take(operand).data());
            if (in.remaining() == 0)
                return;
        }
    };
    bool fits = !is_scattered || window.bounds.contain(scattered_.runs());
    if (!is_scattered)
        for_each_repeat([&](std::uint64_t offset, const Byte* /*operand*/) {
            fits = fits && window.bounds.contain(offset, size);
        });
    if (!fits)
        return refuse(from, window, effect, fetch_id);
    Byte* result = nullptr;
    if (has_result(effect.action)) {
        counters_.active_sends += 1U + piece.repeats;
        result = sender_.add_one_sided(from, Reply{fetch_id}, size * (1U + piece.repeats))
                     .spare()
                     .data();
    }
    if (is_scattered)
        return window.memory.apply(effect, scattered_.runs(), size, operands.data(), result,
                                   upcalls_);
    for_each_repeat([&](std::uint64_t offset, const Byte* operand) {
        window.memory.apply(effect, offset, size, operand, result, upcalls_);
        result += result != nullptr ? size : 0;
    });
}

[[gnu::noinline]] void Server::refuse(Peer& to, const WindowState& window, Effect effect,
                                      std::uint32_t fetch_id) {
    if (has_result(effect.action))
        sender_.add_one_sided(to, Refusal{fetch_id});
    else
        answer(to, window, Sync::refused);
}

[[gnu::noinline]] void Server::serve_long(Peer& from, WindowState& window, const Piece& piece,
                                          Effect effect, std::uint32_t fetch_id) {
    const bool fits = window.bounds.contain(piece.offset, piece.size);
    if (!has_result(effect.action))
        return begin_inflow(from, piece, effect, !fits);
    if (!fits)
        return refuse(from, window, effect, fetch_id);
    Outflow& outflow = outflows_.acquire();
    outflow.server = this;
    outflow.peer = &from;
    outflow.window = window.id;
    outflow.run = run_of(piece.offset, piece.size);
    if (is_atomic(effect.action)) {
        outflow.copy = copies_.take(piece.size);
        window.memory.apply(effect, piece.offset, piece.size, nullptr, outflow.copy.get(),
                            upcalls_);
    }
    auto has_left = [](void* context, const Status* /*status*/) {
        Outflow& sent = *static_cast<Outflow*>(context);
        sent.server->outflows_.release(sent);
    };
    ++counters_.active_sends;
    sender_.add_one_sided(from, Reply{fetch_id});
    Byte* const source =
        outflow.copy ? outflow.copy.get() : address_at(window.memory.base + piece.offset);
    sender_.stream_one_sided(from, {source, piece.size}, has_left, &outflow);
}

bool Server::reads_detached(const WindowState& window) {
    bool any = false;
    outflows_.for_each([&](const Outflow& outflow) {
        any = any || (outflow.window == window.id && !outflow.copy &&
                      !window.bounds.contain(outflow.run.offset, outflow.run.length));
    });
    return any;
}

void Server::begin_inflow(Peer& from, const Piece& piece, const Effect& effect, bool is_refused) {
    Inflow& inflow = inflows_.acquire();
    inflow.server = this;
    inflow.peer = &from;
    inflow.effect = effect;
    inflow.window = piece.window;
    inflow.offset = piece.offset;
    inflow.is_refused = is_refused;
    auto has_ended = [](void* context, const Status* /*status*/) {
        Inflow& ended = *static_cast<Inflow*>(context);
        Server& server = *ended.server;
        if (ended.is_refused)
            server.answer(*ended.peer, server.windows_.of(ended.window), Sync::refused);
        server.inflows_.release(ended);
    };
    receiver_.receive_stream(from, {nullptr, piece.size, nullptr}, &inflow,
                             {has_ended, &inflow, MPISECURE_ANYWHERE});
}

void Server::Inflow::take(ConstBytes bytes) {
    if (carried != 0) {
        const std::size_t missing = std::min(bytes.size(), effect.element - carried);
        copy_bytes(bytes.first(missing), &carry.at(carried));
        bytes = bytes.subspan(missing);
        if ((carried += missing) < effect.element)
            return;
        write(ConstBytes(carry).first(carried));
    }
    carried = bytes.size() % effect.element;
    write(bytes.first(bytes.size() - carried));
    copy_bytes(bytes.last(carried), carry.data());
}

// The program may have detached the memory since the stream began.
void Server::Inflow::write(ConstBytes elements) {
    const WindowState& state = server->windows_.of(window);
    is_refused = is_refused || !state.bounds.contain(offset, elements.size());
    if (!is_refused && !elements.empty())
        state.memory.apply(effect, offset, elements.size(), elements.data(), nullptr,
                           server->upcalls_);
    offset += elements.size();
}

void Server::answer(Peer& to, const WindowState& window, Sync::Step step) {
    sender_.add_one_sided(to, Sync{step, window.id, window.rank});
}

void Server::on_sync(Peer& from, const Sync& sync) {
    WindowState& window = windows_.of(sync.window);
    Control& control = *window.memory.control;
    note_debt(from, 0);
    if (Waiter* waiter = waiter_for(window, from)) {
        expect(sync.step == Sync::flush || sync.step == Sync::unlock,
               "it begins an epoch while it waits for a lock");
        std::array<Byte, frame::kMaxFixedSize> bytes{};
        Writer out(bytes);
        frame::write(out, sync);
        return defer(*waiter, Sync::kType, out.written().subspan(1));
    }
    switch (sync.step) {
    case Sync::unlock: {
        Locker& locker = window.lockers[&from];
        expect(locker.has_asked, "it unlocks a window that is not locked");
        locker = {.tickets_at_unlock = control.lock.tickets()};
        return control.lock.release();
    }
    case Sync::flush:
        return answer(from, window, Sync::flushed);
    case Sync::complete:
        ++control.completes;
        return;
    case Sync::fence:
        ++control.fences;
        return;
    default:
        return ask_for_lock(from, window, static_cast<Sync::Step>(sync.step));
    }
}

void Server::ask_for_lock(Peer& from, WindowState& window, Sync::Step step) {
    Locker& locker = window.lockers[&from];
    expect(!std::exchange(locker.has_asked, true), "it locks a window twice");
    WindowLock& lock = window.memory.control->lock;
    const WindowLock::Request request = step == Sync::lock_all
                                            ? lock.ask_late(locker.tickets_at_unlock)
                                            : lock.ask(step == Sync::lock_exclusive);
    if (lock.try_acquire(request))
        return;
    if (std::ranges::count(contended_, window.id) == 0)
        contended_.push_back(window.id);
    const auto place = request.takes_turn ? window.waiters.end() : window.waiters.begin();
    locker.waiter = &*window.waiters.insert(place, {&from, request, {}});
}

bool Server::admit_first(WindowState& window) {
    if (window.waiters.empty() ||
        !window.memory.control->lock.try_acquire(window.waiters.front().request))
        return false;
    const Waiter waiter = std::move(window.waiters.front());
    window.waiters.pop_front();
    window.lockers[waiter.peer].waiter = nullptr;
    replay(waiter);
    return true;
}

void Server::replay(const Waiter& waiter) try {
    for (Reader in(waiter.frames); in.remaining() != 0;) {
        if (in.get<std::uint8_t>() == static_cast<std::uint8_t>(Piece::kType))
            on_piece(*waiter.peer, in);
        else
            on_sync(*waiter.peer, frame::read<Sync>(in));
    }
} catch (const Malformed& reason) {
    fail("an authentic record from ", name_of(*waiter.peer),
         " breaks the protocol: ", reason.what());
}

[[gnu::noinline]] bool Server::admit_waiters() {
    bool any = false;
    std::erase_if(contended_, [&](std::uint16_t id) {
        WindowState& window = windows_.of(id);
        while (admit_first(window))
            any = true;
        return window.waiters.empty();
    });
    return any;
}

} // namespace mpisecure::rma
