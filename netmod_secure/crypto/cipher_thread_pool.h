#pragma once

#include "base/spare_cores.h"
#include "crypto/provider.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace mpisecure {

// Helper threads that run the cipher, each with a provider of its own. One thread
// gives out the tasks, and works on them too while it waits. A helper is started when it
// is first wanted, and sleeps soon after the work has run out.
class CipherThreadPool : NonCopyable {
  public:
    static constexpr std::size_t kMostHelpers = 15;
    static constexpr std::size_t kMostTasks = 128; // that have not been waited for

    class Task : NonCopyable {
      public:
        virtual ~Task() = default;
        virtual void run(Provider& provider) = 0;

      private:
        friend CipherThreadPool;
        std::atomic<bool> done_ = false;
        std::exception_ptr failure_;
    };

    using ProviderFactory = std::function<std::unique_ptr<Provider>()>;

    // Without `fixed_count`, helpers run on spare cores only.
    CipherThreadPool(Provider& own, ProviderFactory make_provider,
                     std::optional<std::size_t> fixed_count, std::size_t ranks_on_host);
    ~CipherThreadPool();

    // Gives the number of helpers for a message of this size, and sets that many to work.
    std::size_t helpers_for(std::size_t message_size) {
        return message_size < 2 * kBytesPerThread
                   ? 0
                   : wake_helpers(message_size / kBytesPerThread - 1);
    }
    // The same, or none if the message has another cipher than the pool.
    std::size_t helpers_for(std::size_t message_size, const Provider& provider) {
        return &provider == &own_ ? helpers_for(message_size) : 0;
    }
    [[nodiscard]] std::size_t threads_started() const { return helpers_.size(); }

    void start(Task& task);
    // Passes on the task's failure.
    void wait(Task& task);
    // After this, no helper touches any task.
    void wait_for_all();

  private:
    // The caller would finish less than this before a sleeping helper had woken.
    static constexpr std::size_t kBytesPerThread = 256 * kKiB;

    struct Helper {
        std::unique_ptr<Provider> provider;
        std::thread thread;
    };

    std::size_t wake_helpers(std::size_t most);
    bool add_helper();
    Seconds helpers_time();
    bool work_once(Provider& provider);
    void serve(std::size_t number, Provider& provider);

    Provider& own_;
    ProviderFactory make_provider_;
    std::optional<SpareCores> spare_;
    std::size_t limit_;
    std::deque<Helper> helpers_;

    std::array<Task*, kMostTasks> tasks_{};
    alignas(kCacheLine) std::atomic<std::size_t> started_ = 0;
    alignas(kCacheLine) std::atomic<std::size_t> taken_ = 0;
    alignas(kCacheLine) std::atomic<std::size_t> finished_ = 0;
    alignas(kCacheLine) std::atomic<std::size_t> wanted_ = 0;
    std::atomic<std::size_t> awake_ = 0;
    std::mutex mutex_;
    std::condition_variable call_;
    bool stopping_ = false;
};

} // namespace mpisecure
