#include "launcher/lobby.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

namespace mpisecure {
namespace {

// Zero if nothing is there yet.
std::size_t receive_now(const Descriptor& socket, Bytes output) {
    const ssize_t got = recv(socket.get(), output.data(), output.size(), MSG_DONTWAIT);
    if (got == 0)
        fail("it was closed");
    return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0
                                                          : static_cast<std::size_t>(checked(got));
}

} // namespace

Lobby::Lobby(const Secret& job_secret, std::chrono::seconds timeout)
    : job_secret_(job_secret), timeout_(timeout), events_(checked(epoll_create1(EPOLL_CLOEXEC))),
      clock_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK))) {
    const itimerspec each_second = {{1, 0}, {1, 0}};
    checked(timerfd_settime(clock_.get(), 0, &each_second, nullptr));
    watch(clock_.get());
}

void Lobby::watch(int descriptor) {
    epoll_event readable{EPOLLIN, {}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &readable));
}

void Lobby::add(Descriptor socket, std::uint32_t group, Deadline deadline) {
    if (waiting_.size() >= kMostWaiting)
        make_room();
    watch(socket.get());
    waiting_.push_back({{std::move(socket), {group, 0}, nullptr}, deadline});
}

// A proxy speaks at once, so the first to go is one that has not.
void Lobby::make_room() {
    for (const bool answered : {false, true}) {
        const auto oldest = std::ranges::find_if(waiting_, [=](const Visitor& visitor) {
            return visitor.deadline != Deadline::max() && (visitor.stream != nullptr) == answered;
        });
        if (oldest != waiting_.end()) {
            remove(oldest);
            return;
        }
    }
}

Lobby::Visitor Lobby::remove(std::list<Visitor>::iterator visitor) {
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, visitor->socket.get(), nullptr);
    Visitor removed = std::move(*visitor);
    waiting_.erase(visitor);
    return removed;
}

std::optional<Lobby::Admitted> Lobby::step() {
    std::uint64_t ticks = 0;
    (void)!read(clock_.get(), &ticks, sizeof ticks);
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto visitor = next++;
        try {
            if (advance(*visitor))
                return remove(visitor);
            if (std::chrono::steady_clock::now() > visitor->deadline)
                remove(visitor);
        } catch (const Error& error) {
            if (remove(visitor).deadline == Deadline::max())
                fail("the connection to a proxy on this host failed: ", error.what());
        }
    }
    return std::nullopt;
}

// True once it has been admitted.
bool Lobby::advance(Visitor& visitor) {
    if (!visitor.stream) {
        visitor.hello_size +=
            receive_now(visitor.socket, Bytes(visitor.hello).subspan(visitor.hello_size));
        if (visitor.hello_size < visitor.hello.size())
            return false;
        answer(visitor);
    }
    ControlStream& stream = *visitor.stream;
    while (stream.readable().empty()) {
        const std::size_t got = receive_now(visitor.socket, stream.wanted());
        if (got == 0)
            return false;
        stream.count_arrived(got);
    }
    expect(
        std::ranges::equal(stream.readable(), bytes_at(&visitor.id.proxy, sizeof visitor.id.proxy)),
        "it gives two ids");
    expect(admitted_.insert(visitor.id).second, "that proxy has connected before");
    return true;
}

void Lobby::answer(Visitor& visitor) {
    Welcome welcome{};
    Agreement agreement = answer_hello(job_secret_, visitor.hello, timeout_, welcome);
    expect(agreement.id.group == visitor.id.group && !admitted_.contains(agreement.id),
           "it is of another group, or has connected before");
    visitor.id = agreement.id;
    visitor.stream = std::make_unique<ControlStream>(std::move(agreement));
    send_all(visitor.socket.get(), welcome); // an empty socket has room for it
    // mpiexec may have been busy launching, which is no fault of the proxy's.
    visitor.deadline = std::max(visitor.deadline, deadline_in(kPatience));
}

} // namespace mpisecure
