#include "link/tcp/link_table.h"

#include "net/socket.h"

#include <sys/epoll.h>

namespace mpisecure::tcp {
namespace {

constexpr int kEventsInOnePoll = 16;
// As many as a small message's round trip takes. Further ones would only keep the socket's lock
// from the kernel.
constexpr int kMostReadsInVain = 12;

} // namespace

LinkTable::LinkTable(const net::Interfaces& interfaces) : interfaces_(interfaces) {
    context_.epoll = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    if (!context_.epoll)
        fail("cannot start the TCP link: ", std::strerror(errno));
}

bool LinkTable::poll(LinkListener& listener) {
    if (!given_up_.empty()) [[unlikely]]
        return report_given_up(listener);
    if (context_.connections == 0)
        return false;
    if (listener.is_full()) [[unlikely]]
        return flush_all();
    // The link that spoke last usually speaks next, and reading it at once saves a system call.
    // The others still get their turn in every second poll.
    if (latest_ != nullptr && !std::exchange(skipped_others_, false)) {
        if (latest_->handle(EPOLLIN, listener)) {
            reads_in_vain_ = 0;
            return skipped_others_ = true;
        }
        if (++reads_in_vain_ == kMostReadsInVain)
            latest_ = nullptr;
    }
    std::array<epoll_event, kEventsInOnePoll> events;
    const int count = epoll_wait(context_.epoll.get(), events.data(), kEventsInOnePoll, 0);
    for (const epoll_event& event : std::span(events.data(), events.data() + std::max(count, 0)))
        if (auto* link = static_cast<TcpLink*>(event.data.ptr);
            link->handle(event.events, listener)) {
            latest_ = link;
            reads_in_vain_ = 0;
        }
    return count > 0;
}

bool LinkTable::report_given_up(LinkListener& listener) {
    auto [link, failure] = std::move(given_up_.back());
    given_up_.pop_back();
    link->report(std::move(failure), listener);
    return true;
}

void LinkTable::watch(net::PollSet& events) const {
    events.add(context_.epoll, POLLIN);
    if (!given_up_.empty())
        events.wake_by({});
}

bool LinkTable::awaits_connection(ProcessId peer) const {
    const auto entry = links_.find(peer);
    return entry == links_.end() || entry->second.awaits_connection();
}

void LinkTable::attach(ProcessId peer, net::Connection connection) {
    const net::IpAddress own =
        net::IpAddress::from(net::near_end(connection.socket).get()).value_or(net::IpAddress());
    if (TcpLink& link = link_to(peer); link.awaits_connection())
        link.attach(std::move(connection), "tcp/" + interfaces_.name_of(own));
}

void LinkTable::give_up(ProcessId peer, net::LinkFailure failure) {
    TcpLink& link = link_to(peer);
    if (!link.awaits_connection())
        return;
    link.note_failure(failure);
    given_up_.emplace_back(&link, std::move(failure));
}

void LinkTable::check_links() {
    for (auto& [peer, link] : links_)
        link.check();
}

bool LinkTable::flush_all() {
    bool progressed = false;
    for (auto& [peer, link] : links_)
        progressed = link.flush() || progressed;
    return progressed;
}

} // namespace mpisecure::tcp
