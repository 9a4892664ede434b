#include "link/flusher.h"

#include "base/threads.h"

namespace mpisecure {
namespace {

using std::chrono::microseconds;

constexpr microseconds kFirstLook(1000);
// While the receiver takes data, at about the pace that empties a socket's buffer.
constexpr microseconds kShortestPause(100);
// While the program polls, or the receiver takes nothing, the pauses double up to this.
constexpr microseconds kLongestPause(16000);

} // namespace

Flusher::~Flusher() {
    if (!thread_.joinable())
        return;
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
    }
    change_.notify_one();
    thread_.join();
}

void Flusher::wake() {
    asleep_ = false;
    if (thread_.joinable()) {
        change_.notify_one();
        return;
    }
    thread_ = start_thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "secure-flusher");
}

void Flusher::run() {
    std::unique_lock lock(mutex_);
    for (microseconds pause = kFirstLook;
         !change_.wait_for(lock, pause, [this] { return stopping_; });) {
        const bool polled = polled_.exchange(false, std::memory_order_relaxed);
        const Result result = polled ? Result::stalled : backlog_ ? flush_() : Result::finished;
        if (result == Result::progressed) {
            pause = kShortestPause;
        } else if (result == Result::stalled && (backlog_ || pause < kLongestPause)) {
            pause = std::min(2 * pause, kLongestPause);
        } else {
            backlog_ = false;
            asleep_ = true;
            change_.wait(lock, [this] { return stopping_ || !asleep_; });
            pause = kFirstLook;
        }
    }
}

} // namespace mpisecure
