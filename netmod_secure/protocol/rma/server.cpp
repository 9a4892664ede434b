#include "protocol/rma/server.h"

namespace mpisecure::rma {
namespace {

// A flush and an unlock may follow what fills the allowance.
constexpr std::size_t kMostDeferred = kMostBehindLock + 4 * frame::kMaxFixedSize;

} // namespace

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
    const auto found = window.waiter_of.find(&peer);
    return found != window.waiter_of.end() ? found->second : nullptr;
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
    expect(!is_long || (may_stream(effect.action) && !is_scattered), "a piece is too long");
    if (is_scattered)
        scattered_.read(in, piece.size);
    const ConstBytes operand = in.take(is_long ? 0 : operand_size(effect.action, piece.size));
    const bool flows_in = is_long && !has_result(effect.action);

    if (Waiter* waiter = waiter_for(window, from)) {
        expect(!flows_in, "it streams before it has the window's lock");
        return defer(*waiter, Piece::kType, whole.take(whole.remaining() - in.remaining()));
    }
    const bool is_refused = is_scattered ? !window.bounds.contain(scattered_.runs())
                                         : !window.bounds.contain(piece.offset, piece.size);
    auto apply = [&](Byte* result) {
        if (is_scattered)
            window.memory.apply(effect, scattered_.runs(), piece.size, operand.data(), result,
                                upcalls_);
        else
            window.memory.apply(effect, piece.offset, piece.size, operand.data(), result, upcalls_);
    };
    if (flows_in)
        return begin_inflow(from, piece, effect, is_refused);
    if (!has_result(effect.action))
        return is_refused ? answer(from, window, Sync::refused) : apply(nullptr);
    if (is_refused) {
        sender_.add_one_sided(from, Refusal{fetch_id});
        return;
    }
    ++counters_.active_sends;
    Writer reply = sender_.add_one_sided(from, Reply{fetch_id}, is_long ? 0 : piece.size);
    if (is_long)
        sender_.stream_one_sided(from, {address_at(window.memory.base + piece.offset), piece.size});
    else
        apply(reply.spare().data());
}

[[gnu::noinline]] void Server::begin_inflow(Peer& from, const Piece& piece, const Effect& effect,
                                            bool is_refused) {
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
    if (Waiter* waiter = waiter_for(window, from)) {
        expect(sync.step == Sync::flush || sync.step == Sync::unlock,
               "it begins an epoch while it waits for a lock");
        std::array<Byte, frame::kMaxFixedSize> bytes{};
        Writer out(bytes);
        frame::write(out, sync);
        return defer(*waiter, Sync::kType, out.written().subspan(1));
    }
    switch (sync.step) {
    case Sync::unlock:
        expect(control.lock.is_held(), "it unlocks a window that is not locked");
        return control.lock.release();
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
    WindowLock& lock = window.memory.control->lock;
    const WindowLock::Request request = step == Sync::lock_all
                                            ? WindowLock::ask_out_of_turn()
                                            : lock.ask(step == Sync::lock_exclusive);
    if (lock.try_acquire(request))
        return;
    if (std::ranges::count(contended_, window.id) == 0)
        contended_.push_back(window.id);
    const auto place = request.takes_turn ? window.waiters.end() : window.waiters.begin();
    window.waiter_of[&from] = &*window.waiters.insert(place, {&from, request, {}});
}

bool Server::admit_first(WindowState& window) {
    if (window.waiters.empty() ||
        !window.memory.control->lock.try_acquire(window.waiters.front().request))
        return false;
    const Waiter waiter = std::move(window.waiters.front());
    window.waiters.pop_front();
    window.waiter_of.erase(waiter.peer);
    for (Reader in(waiter.frames); in.remaining() != 0;) {
        if (in.get<std::uint8_t>() == static_cast<std::uint8_t>(Piece::kType))
            on_piece(*waiter.peer, in);
        else
            on_sync(*waiter.peer, frame::read<Sync>(in));
    }
    return true;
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
