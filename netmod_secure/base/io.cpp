#include "base/io.h"

#include <cerrno>
#include <climits>
#include <poll.h>
#include <sys/socket.h>

namespace mpisecure {

void wait_for(int descriptor, short events, Deadline deadline) {
    pollfd wanted{descriptor, events, 0};
    for (;;) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(
                              deadline - std::chrono::steady_clock::now())
                              .count();
        const int ready =
            poll(&wanted, 1, static_cast<int>(std::clamp<decltype(left)>(left, 0, INT_MAX)));
        if (ready > 0)
            return;
        if (ready == 0 && left <= INT_MAX)
            fail("nothing arrived in time");
        if (errno != EINTR)
            checked(ready);
    }
}

Bytes read_up_to(int descriptor, Bytes output, Deadline deadline) {
    std::size_t size = 0;
    while (size < output.size()) {
        wait_for(descriptor, POLLIN, deadline);
        const ssize_t got = read(descriptor, &output[size], output.size() - size);
        if (got == 0)
            break;
        if (got > 0 || (errno != EINTR && errno != EAGAIN))
            size += static_cast<std::size_t>(checked(got));
    }
    return output.first(size);
}

void read_exactly(int descriptor, Bytes output, Deadline deadline) {
    if (read_up_to(descriptor, output, deadline).size() < output.size())
        fail("the input ended first");
}

void send_all(int socket, ConstBytes bytes) {
    while (!bytes.empty()) {
        const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent >= 0 || errno != EINTR)
            bytes = bytes.subspan(static_cast<std::size_t>(checked(sent)));
    }
}

} // namespace mpisecure
