#pragma once

#include "crypto/crew.h"
#include "protocol/receiver.h"

namespace mpisecure {

// Bulk records that helper threads are opening, each into its place in a receive buffer.
// None has any effect until it is settled, in order of arrival.
class Openings : Pinned {
  public:
    Openings(Fabric& fabric, Crew& crew) : fabric_(fabric), crew_(crew) {}

    // For the record that is arriving. False if it has to take the usual way, after these.
    bool start(Peer& peer, const Record& record);

    [[nodiscard]] bool empty() const { return openings_.empty(); }
    // Whether it pays to poll for more before settling.
    [[nodiscard]] bool hungry() const { return !empty() && !full() && bytes_ < enough_; }

    // Calls `act(peer, record, plaintext, authentic)` for each. What follows a record that
    // is not authentic has been wiped.
    template <class Act>
    void settle(Act act) {
        wait();
        for (const Opening& opening : openings_)
            act(*opening.peer, opening.record, opening.output, opening.authentic);
        clear();
    }

  private:
    struct Opening final : Crew::Task {
        void run(Provider& provider) override {
            authentic = peer->opener.open_aside(provider, record, output);
        }

        Peer* peer = nullptr;
        Record record;
        Bytes output;
        void* borrowed = nullptr;
        Block copy; // if the fabric would not lend its own
        bool authentic = false;
    };

    [[nodiscard]] bool full() const {
        return openings_.size() == Crew::kMostTasks || bytes_ >= kWindow;
    }
    void wait();
    void clear();

    Fabric& fabric_;
    Crew& crew_;
    BlockPool copies_{64};
    std::deque<Opening> openings_;
    std::size_t bytes_ = 0;
    std::size_t enough_ = 0;
};

} // namespace mpisecure
