#pragma once

#include "base/io.h"

#include <functional>
#include <map>
#include <memory>

namespace mpisecure {

// A handler may watch and unwatch any descriptor, its own too.
class EventLoop {
  public:
    using Handler = std::function<void()>;

    // `events` are poll's. An error or a hang-up also calls the handler.
    void watch(int descriptor, short events, Handler handler);
    void unwatch(int descriptor) { watches_.erase(descriptor); }

    // Waits until something is ready, a signal comes or the deadline passes, and handles it all.
    void run_once(Deadline deadline = Deadline::max());

  private:
    struct Watch {
        short events;
        Handler handler;
    };
    std::map<int, std::shared_ptr<Watch>> watches_;
};

} // namespace mpisecure
