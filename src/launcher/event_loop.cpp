#include "launcher/event_loop.h"

#include <climits>
#include <poll.h>

namespace mpisecure {

void EventLoop::watch(int descriptor, short events, Handler handler) {
    watches_[descriptor] = std::make_shared<Watch>(Watch{events, std::move(handler)});
}

void EventLoop::run_once(Deadline deadline) {
    std::vector<pollfd> polled;
    std::vector<std::weak_ptr<Watch>> watches; // a number may be closed and reused in this round
    for (const auto& [descriptor, watch] : watches_) {
        polled.push_back({descriptor, watch->events, 0});
        watches.push_back(watch);
    }
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const int ready = poll(polled.data(), polled.size(),
                           static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX)));
    if (ready < 0 && errno == EINTR)
        return;
    checked(ready);
    for (std::size_t index = 0; index < polled.size(); ++index)
        if (polled[index].revents != 0)
            if (const std::shared_ptr<Watch> watch = watches[index].lock())
                watch->handler();
}

} // namespace mpisecure
