#pragma once

#include "protocol/engine.h"

namespace mpisecure::rma {

// The program has broken a rule. The call has done no harm, and the job goes on.
class OutOfRange : public Error {
  public:
    using Error::Error;
};
class OutOfEpoch : public Error {
  public:
    using Error::Error;
};

// A window as the program uses it: its epochs, and the calls that wait. Only the program calls.
class Window : NonCopyable {
  public:
    // The ranks of the window.
    class Group {
      public:
        virtual Peer& peer(std::uint32_t rank) = 0;
        // Makes progress once. During these two, the program's other threads may call.
        virtual void wait_a_round() = 0;
        virtual void barrier() = 0;
        // Before the first round of a wait.
        virtual void begin_wait() {}

      protected:
        ~Group() = default;
    };

    using Ranks = std::span<const std::uint32_t>;
    static constexpr std::uint32_t kAllRanks = UINT32_MAX;

    // Other ranks may access it from now on.
    Window(Engine& engine, Upcalls& upcalls, Group& group, const mpisecure_window_shape& shape);
    ~Window();
    // Before the first epoch. One for each rank, or one for all.
    void set_extents(std::span<const mpisecure_extent> extents) {
        extents_.assign(extents.begin(), extents.end());
    }
    // Once every rank has called it, the window may be destroyed.
    void close();

    // Whether some rank can reach this one's part only through it.
    [[nodiscard]] bool needs_serving() const { return !all_are_mapped_; }
    // Whether fence(), lock() and unlock() touch anything that the progress thread does.
    [[nodiscard]] bool needs_engine() const {
        return needs_serving() || !engine_.windows().latest_locks.empty();
    }
    // Null if that rank's part is not mapped.
    [[nodiscard]] void* address_of(std::uint32_t rank) const;
    [[nodiscard]] const mpisecure_extent& extent_of(std::uint32_t rank) const {
        return extents_[extents_.size() == 1 ? 0 : rank];
    }
    void attach(std::uint64_t address, std::uint64_t size) { state_.bounds.attach(address, size); }
    // The program may free the memory then, even if an origin is in the wrong.
    void detach(std::uint64_t address) {
        state_.bounds.detach(address);
        wait_until([this] { return !engine_.reads_detached(state_); });
    }

    // These four do nothing but give false if anything is unusual. The first three touch nothing
    // that the progress thread does, and so need no lock.
    bool try_mapped(const PlainAccess& access);
    bool try_flush_mapped(std::uint32_t rank, bool is_local);
    bool try_sync();
    bool try_send(const PlainAccess& access);
    // Unless it throws, it releases the layouts, and reports its end.
    void access(const Access& access, Completion completion);

    void fence(bool opens_epoch);
    void post(Ranks origins, bool is_checked);
    void start(Ranks targets, bool is_checked);
    void complete();
    // Whether the epoch that post() began has ended.
    bool test(bool waits);
    // These three take kAllRanks too.
    void lock(std::uint32_t rank, mpisecure_lock kind);
    void unlock(std::uint32_t rank);
    void flush(std::uint32_t rank, bool is_local);
    void sync();

  private:
    enum class Epoch : std::uint8_t {
        none,
        after_fence, // which begins an epoch only if an operation follows
        fence,
        start,
        lock,
        lock_all,
    };

    template <class Condition>
    void wait_until(Condition condition) {
        if (condition())
            return;
        group_.begin_wait();
        do
            group_.wait_a_round();
        while (!condition());
    }
    void map_parts(const mpisecure_window_shape& shape);
    Target& add_target(std::uint32_t rank);
    Target& target(std::uint32_t rank);
    // Null unless an operation may go there at once.
    [[nodiscard]] Target* in_epoch(std::uint32_t rank) const {
        Target* known = state_.targets[rank].get();
        return known != nullptr && known->is_in_epoch ? known : nullptr;
    }

    // In window_access.cpp.
    Target& target_in_epoch(std::uint32_t rank);
    [[nodiscard]] std::optional<std::uint64_t> offset_for(const Target& target,
                                                          std::int64_t displacement,
                                                          std::int64_t lowest,
                                                          std::uint64_t span) const;
    [[nodiscard]] bool may_owe_a_wait(const Target& target) const;
    void count_unsealed(const Target& target, std::size_t bytes);
    void access_mapped(Target& target, const Access& access, std::uint64_t offset);

    // In window_epochs.cpp.
    static void require(bool condition, const char* complaint);
    [[nodiscard]] bool is_between_epochs() const { return epoch_ <= Epoch::after_fence; }
    void enter(Target& target);
    template <class Visit>
    void for_each(std::uint32_t rank, Visit visit);
    void send(Target& target, std::initializer_list<Sync::Step> steps);
    void wait_until_issued(Target& target, bool and_read);
    void begin_flush(Target& target);
    void end_access(Target& target, Sync::Step step);
    void wait_for_answers(Target& target);
    void wait_until_sent(Target& target);
    void acquire(Target& target, Sync::Step step);
    void await_latest_lock(const Target* except);
    void release(Target& target);
    // False if one is due.
    bool skip_poll();
    void poll_now_and_then();
    void conclude(std::uint32_t rank, std::optional<Epoch> next);

    Engine& engine_;
    Upcalls& upcalls_;
    Group& group_;
    bool all_are_mapped_;
    Control own_control_{};
    WindowState state_;
    std::vector<mpisecure_extent> extents_;
    std::vector<std::uint32_t> mapped_;

    Epoch epoch_ = Epoch::none;
    std::vector<Target*> listed_; // those of this epoch
    std::size_t locks_ = 0;
    bool locks_all_unchecked_ = false;
    std::optional<std::vector<std::uint32_t>> origins_; // since post()
    std::uint64_t completes_ = 0;
    std::uint64_t fences_ = 0;
    unsigned calls_ = 0;
};

} // namespace mpisecure::rma
