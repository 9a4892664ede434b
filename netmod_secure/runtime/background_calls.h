#pragma once

#include "base/list.h"
#include "coll/collective.h"

#include <cfenv>

namespace mpisecure {

// One start of a collective call. The program steps it, and the progress thread may too.
struct RunningCall : ListNode {
    bool step() { return finished = finished || collective->step(); }

    std::unique_ptr<Collective> collective;
    bool finished = false;
    femode_t floating_point{}; // the program's, so that a sum has the same bits on any thread
};

// The non-blocking calls that run none of the program's code.
class BackgroundCalls {
  public:
    // It stays until it has finished, or is unlinked.
    void add(RunningCall& call) {
        if (reduces(call))
            (void)fegetmode(&call.floating_point);
        calls_.push_back(call);
    }
    [[nodiscard]] bool empty() const { return calls_.empty(); }

    void step() {
        List<RunningCall> unfinished;
        while (!calls_.empty()) {
            RunningCall& call = calls_.pop_front();
            if (reduces(call))
                (void)fesetmode(&call.floating_point);
            if (!call.step())
                unfinished.push_back(call);
        }
        while (!unfinished.empty())
            calls_.push_back(unfinished.front());
    }

  private:
    static bool reduces(const RunningCall& call) {
        return call.collective->call().arguments.operation != 0;
    }

    List<RunningCall> calls_;
};

} // namespace mpisecure
