#pragma once

#include "crypto/cipher_thread_pool.h"
#include "protocol/receive/receiver.h"

namespace mpisecure {

// Bulk records that helper threads are opening, each into its place in a receive buffer, or
// for a window into scratch space. None has any effect until it is settled, in order of arrival.
class ParallelOpen : NonCopyable {
  public:
    explicit ParallelOpen(CipherThreadPool& pool) : thread_pool_(pool) {}

    // For the record that is arriving. False if it has to take the usual way, after these.
    bool start(Peer& peer, const Record& record, Lender* lender);

    [[nodiscard]] bool empty() const { return tasks_.empty(); }
    [[nodiscard]] std::size_t records_from(const Peer& peer) const {
        return empty()
                   ? 0
                   : static_cast<std::size_t>(std::ranges::count(tasks_, &peer, &OpenTask::peer));
    }
    // Whether it pays to poll for more before settling.
    [[nodiscard]] bool wants_more() const { return !empty() && !full() && bytes_ < enough_; }

    // Calls `act(peer, record, plaintext, authentic)` for each. What follows a record that
    // is not authentic has been wiped.
    template <class Act>
    void settle(Act act) {
        wait();
        for (const OpenTask& task : tasks_)
            act(*task.peer, task.record, task.output, task.authentic);
        tasks_.clear();
        bytes_ = 0;
    }

  private:
    struct OpenTask final : CipherThreadPool::Task {
        void run(Provider& provider) override {
            authentic = peer->opener.open_aside(provider, record, output);
        }

        Peer* peer = nullptr;
        Record record;
        Bytes output;
        Block scratch;
        std::unique_ptr<Loan> loan;
        Block copy; // if the link would not lend its memory
        bool authentic = false;
    };

    [[nodiscard]] bool full() const {
        return tasks_.size() == CipherThreadPool::kMostTasks || bytes_ >= kWindow;
    }
    void wait();

    CipherThreadPool& thread_pool_;
    BlockPool copies_{64};
    std::deque<OpenTask> tasks_;
    std::size_t bytes_ = 0;
    std::size_t enough_ = 0;
};

} // namespace mpisecure
