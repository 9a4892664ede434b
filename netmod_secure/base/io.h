// Whole reads and writes. Each fails with the bare cause, for its caller to explain.
#pragma once

#include "base/bytes.h"
#include "base/descriptor.h"

#include <chrono>

namespace mpisecure {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline deadline_in(std::chrono::milliseconds time) {
    return std::chrono::steady_clock::now() + time;
}

// Passes on a system call's result, unless it is negative.
template <class Result>
Result checked(Result result) {
    if (result < 0)
        fail(std::strerror(errno));
    return result;
}

// `events` are poll's.
void wait_for(int descriptor, short events, Deadline deadline);

// Until the output is full or the input ends. Gives what was read.
Bytes read_up_to(int descriptor, Bytes output, Deadline deadline = Deadline::max());
void read_exactly(int descriptor, Bytes output, Deadline deadline = Deadline::max());

// Raises no SIGPIPE.
void send_all(int socket, ConstBytes bytes);

} // namespace mpisecure
