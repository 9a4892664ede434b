#include "crypto/cipher_thread_pool.h"

#include "base/threads.h"

#include <utility>

namespace mpisecure {
namespace {

// Longer than a receiver takes to open a batch, and so than the gaps within one message.
constexpr std::chrono::microseconds kPatience(2000);

} // namespace

CipherThreadPool::CipherThreadPool(Provider& own, ProviderFactory make_provider,
                                   std::optional<std::size_t> fixed_count,
                                   std::size_t ranks_on_host)
    : own_(own), make_provider_(std::move(make_provider)),
      limit_(fixed_count.value_or(kMostHelpers)) {
    if (!fixed_count)
        spare_.emplace(ranks_on_host);
}

CipherThreadPool::~CipherThreadPool() {
    {
        const std::scoped_lock lock(mutex_);
        stopping_ = true;
        wanted_ = 0;
    }
    call_.notify_all();
    for (Helper& helper : helpers_)
        helper.thread.join();
}

std::size_t CipherThreadPool::wake_helpers(std::size_t most) {
    if (spare_ && spare_->stale())
        spare_->sample(helpers_time());
    std::size_t count = std::min({most, limit_, spare_ ? spare_->count() : limit_});
    while (helpers_.size() < count)
        if (!add_helper())
            count = limit_ = helpers_.size();
    wanted_.store(count, std::memory_order_relaxed);
    return count;
}

// If a thread or its memory is refused, the pool carries on with fewer helpers.
bool CipherThreadPool::add_helper() {
    Helper& helper = helpers_.emplace_back();
    try {
        helper.provider = make_provider_();
        helper.thread = start_thread(
            [this, number = helpers_.size() - 1, &helper] { serve(number, *helper.provider); });
        pthread_setname_np(helper.thread.native_handle(), "secure-helper");
        return true;
    } catch (const std::exception&) {
        helpers_.pop_back();
        return false;
    }
}

Seconds CipherThreadPool::helpers_time() {
    Seconds total{};
    for (Helper& helper : helpers_) {
        clockid_t clock{};
        timespec time{};
        if (pthread_getcpuclockid(helper.thread.native_handle(), &clock) == 0 &&
            clock_gettime(clock, &time) == 0)
            total += std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    }
    return total;
}

void CipherThreadPool::start(Task& task) {
    const std::size_t number = started_.load(std::memory_order_relaxed);
    tasks_.at(number % kMostTasks) = &task;
    started_ = number + 1;
    if (awake_ < wanted_) {
        const std::scoped_lock lock(mutex_);
        call_.notify_all();
    }
}

void CipherThreadPool::wait(Task& task) {
    while (!task.done_.load(std::memory_order_acquire))
        if (!work_once(own_))
            std::this_thread::yield();
    if (task.failure_)
        std::rethrow_exception(task.failure_);
}

void CipherThreadPool::wait_for_all() {
    while (finished_ != started_)
        if (!work_once(own_))
            std::this_thread::yield();
}

bool CipherThreadPool::work_once(Provider& provider) {
    std::size_t number = taken_;
    do {
        if (number == started_)
            return false;
    } while (!taken_.compare_exchange_weak(number, number + 1));
    Task& task = *tasks_.at(number % kMostTasks);
    try {
        task.run(provider);
    } catch (...) {
        task.failure_ = std::current_exception();
    }
    task.done_.store(true, std::memory_order_release);
    ++finished_;
    return true;
}

void CipherThreadPool::serve(std::size_t number, Provider& provider) {
    using Clock = std::chrono::steady_clock;
    for (;;) {
        ++awake_;
        for (auto worked_at = Clock::now();
             number < wanted_ && Clock::now() - worked_at < kPatience;) {
            if (work_once(provider))
                worked_at = Clock::now();
            else
                std::this_thread::yield();
        }
        --awake_;
        std::unique_lock lock(mutex_);
        call_.wait(lock, [&] { return stopping_ || (number < wanted_ && taken_ != started_); });
        if (stopping_)
            return;
    }
}

} // namespace mpisecure
