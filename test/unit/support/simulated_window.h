// Windows on the simulated job, and one-sided frames that a test writes itself.
#pragma once

#include "protocol/rma/window.h"
#include "simulated_job.h"

namespace mpisecure {

struct WindowOptions {
    std::size_t size = 0;
    std::size_t margin = 0; // on either side, where no access may reach
    bool is_dynamic = false;
};

// One rank's end. All ranks run in one thread, so a call that waits polls the whole job.
inline bool is_held(rma::WindowLock& lock) {
    const bool was_free = lock.try_acquire({.exclusive = true, .takes_turn = false, .ticket = 0});
    if (was_free)
        lock.release();
    return !was_free;
}

class SimulatedWindow final : rma::Window::Group {
  public:
    static constexpr std::uint16_t kId = 5;

    SimulatedWindow(Job& job, std::uint32_t rank, const WindowOptions& options);
    virtual ~SimulatedWindow() = default;

    rma::Window* operator->() { return &window_; }
    rma::WindowState& state() { return process_.engine.windows().of(kId); }
    [[nodiscard]] Bytes memory() const { return memory_; }
    [[nodiscard]] Buffer contents() const { return copy_of(memory_); }
    [[nodiscard]] Buffer with_margins() const { return storage_; }

    // An access with neither an operand nor a result yet. With an element size, it adds.
    static rma::Access describe(mpisecure_action action, std::uint32_t rank, std::uint64_t offset,
                                std::size_t size, std::uint32_t element = 0);
    // By the short way if it can, as the glue does.
    void issue(const rma::Access& access, Completion completion = {});
    // Each gives its buffer. A put with an element size is an accumulate.
    Transfer& put(std::uint32_t rank, std::uint64_t offset, Buffer bytes,
                  std::uint32_t element = 0);
    Transfer& get(std::uint32_t rank, std::uint64_t offset, std::size_t size,
                  bool has_request = false);

    std::function<void()> after_each_round;
    // Called once, when a call waits and the job has nothing more to do. Without it, that fails.
    std::function<void()> when_stuck;

  private:
    Peer& peer(std::uint32_t rank) override { return process_.engine.peer(rank); }
    void wait_a_round() override;
    void barrier() override { job_.settle(); }

    Job& job_;
    Process& process_;
    Buffer storage_;
    Bytes memory_;
    rma::Window window_;
    int quiet_rounds_ = 0;
};

// Every rank's end.
class SimulatedWindows {
  public:
    SimulatedWindows(Job& job, const WindowOptions& options);
    SimulatedWindow& operator[](std::size_t rank) { return ends_.at(rank); }

  private:
    std::deque<SimulatedWindow> ends_;
};

// They have `size` bytes in blocks of at most `longest`, in any order and direction. None overlaps
// another, and all lie below four times the size.
std::vector<rma::Run> random_runs(std::mt19937& random, std::size_t size, std::size_t longest);
// Of each byte, in order.
std::vector<std::uint64_t> offsets_of(std::span<const rma::Run> runs);

template <class Frame>
Buffer frame_of(const Frame& head) {
    Buffer bytes(frame::size_of<Frame>());
    Writer out(bytes);
    frame::write(out, head);
    return bytes;
}

Buffer joined(std::initializer_list<Buffer> parts);
Buffer piece_of(int action, std::uint64_t offset, std::uint32_t size);
Buffer reduction_of(std::uint8_t operation, std::uint32_t type);
Buffer strided_run_of(const rma::Run& run);
Buffer sync_of(std::uint8_t step, std::uint32_t rank = 0);

} // namespace mpisecure
