#pragma once

#include "coll/call.h"
#include "coll/size_check.h"

namespace mpisecure {

// One rank's part in one collective call, as a state machine that never waits. Blocking,
// non-blocking and persistent calls differ only in who steps it, and so does the simulator.
class Collective : NonCopyable {
  public:
    virtual ~Collective() = default;

    // Call between rounds of progress. True once it has finished.
    bool step();
    // Lets it tell other ranks what size it was given, if it has to wait long.
    void claim_later(const SizeClaim& claim);

    [[nodiscard]] const Call& call() const { return call_; }

  protected:
    explicit Collective(const CallContext& context) : call_(context) {}

    // A step does all that it can of the light work, and one piece of the heavy work, so that
    // transfers go on meanwhile.
    virtual bool advance() = 0;
    // A few ranks of which one has another size, if it waits for that reason.
    [[nodiscard]] virtual std::vector<Rank> suspects() const = 0;

    Call call_;

  private:
    void claim_size(const SizeClaim& claim);

    std::optional<SizeClaim> claim_;
    std::uint64_t steps_ = 0;
    std::optional<Time> claim_at_;
    std::vector<Rank> claimed_to_;
};

} // namespace mpisecure
