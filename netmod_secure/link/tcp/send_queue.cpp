#include "link/tcp/send_queue.h"

#include "link/tcp/socket.h"

namespace mpisecure::tcp {
namespace {

constexpr std::size_t kMostBacklog = 512 * kKiB;
// With the reserved rooms.
constexpr std::size_t kMostHeld = 2 * kMiB;
constexpr std::size_t kMostHeldByAll = 16 * kMiB;

constexpr std::size_t kMostFramesInOneCall = 64;

} // namespace

// An empty queue always has room for a record, so that peers that read nothing hold up no other.
std::optional<SendQueue::Frame> SendQueue::make_frame(std::size_t size, bool padding) {
    const std::size_t capacity = buffers_.pool.capacity_for(kCacheLine + size);
    const bool within_bounds = held_by_backlog_ < kMostBacklog && held_ + capacity <= kMostHeld &&
                               buffers_.held + capacity <= kMostHeldByAll;
    if (!within_bounds && (padding || !frames_.empty()))
        return std::nullopt;
    held_ += capacity;
    buffers_.held += capacity;
    return Frame{
        buffers_.pool.take(capacity), capacity, {static_cast<std::uint32_t>(size), padding}};
}

Bytes SendQueue::reserve(std::size_t size) {
    if (size > kMaxRecordSize) [[unlikely]]
        fail("internal error: a record is too large for its link");
    std::optional<Frame> frame = make_frame(size, false);
    return frame ? frames_.emplace_back(std::move(*frame)).body() : Bytes{};
}

void SendQueue::commit(ConstBytes record) {
    if (committed_ == frames_.size() || record.data() != frames_[committed_].body().data() ||
        record.size() > frames_[committed_].header.size) [[unlikely]]
        fail("internal error: a record was not sealed in the oldest reserved room");
    frames_[committed_].header.size = static_cast<std::uint32_t>(record.size());
    buffers_.backlog.raise(record.size());
    commit_next();
}

bool SendQueue::pad(std::size_t size) {
    std::optional<Frame> frame = has_backlog() ? std::nullopt : make_frame(size, true);
    if (!frame)
        return false;
    std::ranges::fill(frame->body(), Byte{0});
    frames_.insert(frames_.begin(), std::move(*frame));
    commit_next();
    return true;
}

void SendQueue::commit_next() {
    const Frame& frame = frames_[committed_++];
    held_by_backlog_ += frame.capacity;
    write_header(frame);
}

void SendQueue::start_framing(Secret key) {
    framing_.emplace(std::move(key));
    for (const Frame& frame : std::span(frames_).first(committed_))
        write_header(frame);
}

void SendQueue::write_header(const Frame& frame) {
    if (framing_)
        framing_->write_next(frame.header, frame.on_wire().first<FrameHeader::kSize>());
}

ssize_t SendQueue::send(const Descriptor& socket) {
    ssize_t total = 0;
    while (has_backlog()) {
        const std::size_t offered = std::min(committed_, kMostFramesInOneCall);
        const ssize_t count = send_once(socket, offered);
        if (count < 0)
            return would_block() ? total : -1;
        total += count;

        std::size_t sent = sent_of_first_ + static_cast<std::size_t>(count);
        std::size_t whole = 0;
        for (; whole < offered && sent >= frames_[whole].on_wire().size(); ++whole)
            sent -= frames_[whole].on_wire().size();
        release(whole);
        sent_of_first_ = sent;
        if (whole < offered)
            break;
    }
    return total;
}

ssize_t SendQueue::send_once(const Descriptor& socket, std::size_t frames) {
    const Bytes first = frames_.front().on_wire().subspan(sent_of_first_);
    if (frames == 1) [[likely]]
        return ::send(socket.get(), first.data(), first.size(), MSG_NOSIGNAL);
    std::array<iovec, kMostFramesInOneCall> parts{{{first.data(), first.size()}}};
    for (std::size_t i = 1; i < frames; ++i)
        parts[i] = {frames_[i].on_wire().data(), frames_[i].on_wire().size()};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = frames;
    return sendmsg(socket.get(), &message, MSG_NOSIGNAL);
}

void SendQueue::release(std::size_t frames) {
    for (const Frame& frame : std::span(frames_).first(frames)) {
        held_ -= frame.capacity;
        held_by_backlog_ -= frame.capacity;
        buffers_.held -= frame.capacity;
        buffers_.backlog.lower(frame.header.padding ? 0 : frame.header.size);
    }
    frames_.erase(frames_.begin(), frames_.begin() + static_cast<std::ptrdiff_t>(frames));
    committed_ -= frames;
}

} // namespace mpisecure::tcp
