#pragma once

#include "coll/collective.h"

namespace mpisecure {

// A list of steps that run in order. No order of arrival can change it, so a reduction that is made
// of these gives the same bits every time.
class Schedule : NonCopyable {
  public:
    // Schedules of one call that run at the same time have different lanes.
    explicit Schedule(Call& call, std::size_t lane = 0);

    // The next step does not wait for it.
    void send(Rank to, const Region& region) { add(Action::send, to, region, {}); }
    void await_sends() { add(Action::await_sends, 0, {}, {}); }
    // The message must be of that size.
    void receive(Rank from, const Region& region) { add(Action::receive, from, {}, region); }
    // The same, but another size only makes the call return an error, here and on all ranks that
    // this one then sends to.
    void receive_any_size(Rank from, const Region& region) {
        add(Action::receive, from, {}, region);
        takes_any_size_ = true;
    }
    // One of the two is contiguous.
    void copy(const Region& from, const Region& to);
    void combine(const Region& in, const Region& in_out) { add(Action::combine, 0, in, in_out); }
    // It lasts as long as the schedule.
    Bytes allocate(std::size_t size);

    // True once every step has finished.
    bool advance();
    // The ranks that it has sent to, or waits for.
    void add_partners(std::vector<Rank>& ranks) const;

  private:
    enum class Action : std::uint8_t { send, await_sends, receive, copy, combine };
    struct Step {
        Action action;
        Rank other;
        Region from;
        Region to;
    };

    void add(Action action, Rank other, const Region& from, const Region& to) {
        steps_.push_back({action, other, from, to});
    }
    bool run(const Step& step);

    Call& call_;
    std::uint32_t first_key_;
    std::vector<Step> steps_;
    std::vector<Block> memory_;
    std::size_t next_ = 0;
    bool matched_ = false; // the next step's message
    bool takes_any_size_ = false;
    Pending sending_ = 0;
    Pending receiving_ = 0;
};

// A call that is one schedule.
class ScheduledCollective final : public Collective {
  public:
    using Plan = void (*)(Call& call, Schedule& schedule);

    ScheduledCollective(const CallContext& context, Plan plan) : Collective(context) {
        plan(call_, schedule_);
    }

  private:
    bool advance() override { return schedule_.advance(); }
    [[nodiscard]] std::vector<Rank> suspects() const override;

    Schedule schedule_{call_};
};

} // namespace mpisecure
