#include "link/tcp/tcp_link.h"

#include "net/socket.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

namespace mpisecure::tcp {
namespace {

// The kernel passes whole segments down its stack, up to 64 KiB of them at once.
constexpr std::size_t kOneSend = 61 * kKiB;
// With its overhead, a burst fills a block.
constexpr RecordSizes kRecordSizes{.usual = 4 * kOneSend,
                                   .cost = 8 * kKiB,
                                   .burst = 32 * kKiB - kRecordOverhead,
                                   .one_sided = 30 * kKiB,
                                   .unit = kOneSend};

constexpr std::size_t kLongestCorked = kKiB;

// So that one peer's stream does not hold up the others, or our own sending.
constexpr int kReadsInOnePoll = 4;

// `error` is 0 if the stream was closed in good order.
net::LinkFailure end_of_stream(int error) {
    return {net::LinkFailure::Kind::ended,
            concat("its TCP stream ended without authentication",
                   error != 0 ? concat(" (", std::strerror(error), ")") : "",
                   ": its process has died, or the network has cut the connection")};
}

ssize_t read_into(const Descriptor& socket, const RecordReader::Rooms& rooms) {
    if (rooms.rest_of_record.empty())
        return recv(socket.get(), rooms.staging.data(), rooms.staging.size(), 0);
    std::array<iovec, 2> parts{{{rooms.rest_of_record.data(), rooms.rest_of_record.size()},
                                {rooms.staging.data(), rooms.staging.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return recvmsg(socket.get(), &message, 0);
}

} // namespace

TcpLink::TcpLink(TcpLinkContext& context, ProcessId peer)
    : Link(kRecordSizes), context_(context), peer_(peer), queue_(context.send_buffers) {}

Bytes TcpLink::reserve(std::size_t size) {
    return queue_.reserve(size);
}

void TcpLink::commit(SealedRecord record) {
    queue_.commit(record.bytes());
    largest_unpadded_ = std::max(largest_unpadded_, record.bytes().size());
    quiet_checks_ = 0;
    if (state_ != State::connected && state_ != State::connecting) [[unlikely]]
        queue_.drop_backlog();
    else if (!corked_ || record.bytes().size() > kLongestCorked)
        flush();
    set_backlog(stalled_ || state_ == State::connecting);
}

void TcpLink::cork(bool corked) {
    corked_ = corked;
    if (!corked && !stalled_ && queue_.has_backlog())
        flush();
}

bool TcpLink::flush() {
    if (state_ != State::connected)
        return false;
    const ssize_t sent = queue_.send(socket_);
    if (sent < 0) [[unlikely]]
        note_failure(end_of_stream(errno));
    set_stalled(queue_.has_backlog());
    return sent > 0;
}

void TcpLink::set_stalled(bool stalled) {
    if (std::exchange(stalled_, stalled) != stalled) [[unlikely]]
        update_epoll(EPOLL_CTL_MOD);
}

int TcpLink::update_epoll(int operation) {
    epoll_event event{stalled_ ? EPOLLIN | EPOLLOUT : EPOLLIN, {this}};
    return epoll_ctl(context_.epoll.get(), operation, socket_.get(), &event);
}

// Closing a socket that holds unread bytes discards what the peer has not acknowledged.
bool TcpLink::drain() {
    flush();
    if (queue_.has_backlog())
        return false;
    if (state_ != State::connected)
        return true;
    // The peer may be draining too, and would wait for our delayed acknowledgement.
    net::set_option(socket_, IPPROTO_TCP, TCP_QUICKACK, 1);
    int unacknowledged = 0;
    return ioctl(socket_.get(), SIOCOUTQ, &unacknowledged) != 0 || unacknowledged == 0 ||
           hung_up(POLLHUP);
}

bool TcpLink::hung_up(short events) const {
    pollfd entry{socket_.get(), events, 0};
    return ::poll(&entry, 1, 0) > 0;
}

void TcpLink::end() {
    state_ = State::ended;
    queue_.drop_backlog();
    set_stalled(false);
    reader_.reset();
    if (!socket_)
        return;
    update_epoll(EPOLL_CTL_DEL); // closing does not, while a forked child has the socket
    socket_ = Descriptor();
    --context_.connections;
}

void TcpLink::attach(net::Connection connection, std::string name) {
    name_ = std::move(name);
    far_host_ = net::name_of_far_end(connection.socket);
    socket_ = std::move(connection.socket);
    silence_ = connection.silence;
    reader_.emplace(context_.receive_buffers, peer_, std::move(connection.keys.receiving));
    queue_.set_prefix_key(std::move(connection.keys.sending));
    quiet_checks_ = 0;
    state_ = State::connected;
    ++context_.connections;
    if (update_epoll(EPOLL_CTL_ADD) != 0)
        fail("cannot watch a TCP connection: ", std::strerror(errno));
    flush();
}

bool TcpLink::handle(std::uint32_t events, LinkListener& listener) {
    if (state_ == State::ended)
        return false;
    if ((events & EPOLLOUT) != 0)
        flush();
    return events != EPOLLOUT && reader_ && receive(*reader_, listener);
}

bool TcpLink::receive(RecordReader& reader, LinkListener& listener) {
    for (int reads = 0; reads < kReadsInOnePoll; ++reads) {
        const RecordReader::Rooms rooms = reader.rooms();
        const ssize_t count = read_into(socket_, rooms);
        if (count < 0 && net::would_block())
            return reads != 0;
        if (count <= 0) {
            report(end_of_stream(count < 0 ? errno : 0), listener);
            break;
        }
        if (const char* damage = reader.consume(static_cast<std::size_t>(count), listener)) {
            report({net::LinkFailure::Kind::damaged, damage}, listener);
            break;
        }
        if (std::cmp_less(count, rooms.rest_of_record.size() + rooms.staging.size()))
            break;
    }
    return true;
}

void TcpLink::note_failure(net::LinkFailure failure) {
    if (state_ == State::failed || state_ == State::ended)
        return;
    state_ = State::failed;
    failure_ = std::move(failure);
    queue_.drop_backlog();
    set_stalled(false);
    if (socket_) // it can still be read to its end
        shutdown(socket_.get(), SHUT_RD);
}

void TcpLink::report(net::LinkFailure failure, LinkListener& listener) {
    if (state_ == State::ended)
        return;
    if (failure_ && failure.kind != net::LinkFailure::Kind::damaged)
        failure = *failure_;
    end();
    if (failure.kind == net::LinkFailure::Kind::damaged)
        listener.stream_damaged(peer_, failure.cause.c_str());
    else if (failure.kind == net::LinkFailure::Kind::dead)
        listener.link_died(peer_, failure.cause);
    else
        listener.link_failed(peer_, failure.cause);
}

void TcpLink::check() {
    if (state_ != State::connected || !silence_)
        return;
    // A peer that has closed its end falls silent too, but poll() will find that in the stream.
    if (const char* cause = silence_->why_dead(socket_); cause != nullptr && !hung_up(POLLRDHUP))
        note_failure({net::LinkFailure::Kind::dead, concat(far_host_, " ", cause)});
    else
        pad_if_quiet();
}

// If bytes were cut out of our last record, the peer is still waiting for them. Padding takes
// their place, and the record then fails authentication.
void TcpLink::pad_if_quiet() {
    if (largest_unpadded_ == 0 || ++quiet_checks_ < liveness::kQuietChecksBeforePadding ||
        !queue_.pad(largest_unpadded_))
        return;
    largest_unpadded_ = 0;
    flush();
}

} // namespace mpisecure::tcp
