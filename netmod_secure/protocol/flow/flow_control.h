// The window bounds records that are sent and unopened. Credit bounds eager
// messages that wait for their receive. All counts are running totals.
#pragma once

#include "channel/wire.h"
#include "protocol/frames.h"

namespace mpisecure {

// What every sender may have waiting at a receiver, without asking.
constexpr std::size_t kCreditAllowance = 256 * kKiB;

constexpr std::size_t window_cost(std::size_t record_size) {
    return std::max(record_size, kLeastWindowCost);
}

// What is sealed, or opened, in one go with helper threads. Half the window leaves the
// other side work meanwhile.
constexpr std::size_t batch_size_for(std::size_t helpers) {
    return std::min((helpers + 1) * 512 * kKiB, kWindow / 2);
}

// The receiver's bookkeeping is charged too, so empty messages are bounded as well.
constexpr std::size_t credit_cost(std::size_t message_size) {
    return message_size + 256;
}

// A sender that lacks credit has then spent over half, so the receiver must send an update.
static_assert(credit_cost(kMaxEagerSize) <= kCreditAllowance / 2);

class SendFlow {
  public:
    [[nodiscard]] bool window_open() const { return sent_ - opened_ < kWindow; }
    void count_record(std::size_t record_size) { sent_ += window_cost(record_size); }

    [[nodiscard]] bool has_credit(std::size_t message_size) const {
        return spent_ + credit_cost(message_size) - returned_ <= kCreditAllowance;
    }
    void spend_credit(std::size_t message_size) { spent_ += credit_cost(message_size); }

    // The receiver keeps credit until its program receives, so waiting could deadlock.
    [[nodiscard]] bool receiver_congested() const { return congested_; }

    void apply(const frame::Update& update) {
        expect(update.opened >= opened_ && update.opened <= sent_ &&
                   update.credit_returned >= returned_ && update.credit_returned <= spent_,
               "an update acknowledges what was not sent");
        opened_ = update.opened;
        returned_ = update.credit_returned;
        congested_ = update.congested != 0;
    }

  private:
    std::uint64_t sent_ = 0;
    std::uint64_t opened_ = 0;
    std::uint64_t spent_ = 0;
    std::uint64_t returned_ = 0;
    bool congested_ = false;
};

class ReceiveFlow {
  public:
    void count_record(std::size_t record_size) { opened_ += window_cost(record_size); }

    // An eager message's credit is returnable at once, unless it is then held.
    void count_eager(std::size_t message_size) {
        expect(message_size <= kMaxEagerSize, "an eager message is too long");
        spent_ += credit_cost(message_size);
        expect(spent_ - told_.credit_returned <= kCreditAllowance, "it spent credit that it lacks");
    }
    void hold_credit(std::size_t message_size) { held_ += credit_cost(message_size); }
    void release_credit(std::size_t message_size) { held_ -= credit_cost(message_size); }

    // Even if that takes a record of its own.
    [[nodiscard]] bool must_send_update() const { return has_news(2); }
    // Whether it is worth adding to a record that leaves anyway.
    [[nodiscard]] bool can_piggyback_update() const { return has_news(8); }

    frame::Update take_update() { return told_ = {opened_, spent_ - held_, held_ != 0}; }

  private:
    [[nodiscard]] bool has_news(std::size_t fraction) const {
        return opened_ - told_.opened >= kWindow / fraction ||
               spent_ - held_ - told_.credit_returned >= kCreditAllowance / fraction ||
               (held_ != 0) != (told_.congested != 0);
    }

    std::uint64_t opened_ = 0;
    std::uint64_t spent_ = 0;
    std::uint64_t held_ = 0;
    frame::Update told_{};
};

} // namespace mpisecure
