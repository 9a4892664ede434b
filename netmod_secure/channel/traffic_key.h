#pragma once

#include "crypto/provider.h"
#include "keys/key_schedule.h"

#include <utility>

namespace mpisecure {

// A key in use. While it is busy it owns a state of the cipher's, which is wiped with it.
class TrafficKey {
  public:
    TrafficKey(Provider& provider, Secret key) : provider_(&provider), key_(std::move(key)) {}
    TrafficKey(TrafficKey&& other) noexcept
        : provider_(other.provider_), key_(std::move(other.key_)),
          state_(std::exchange(other.state_, nullptr)) {}
    TrafficKey& operator=(TrafficKey&& other) noexcept {
        std::swap(provider_, other.provider_);
        std::swap(key_, other.key_);
        std::swap(state_, other.state_);
        return *this;
    }
    ~TrafficKey() {
        if (state_ != nullptr)
            provider_->take_back(state_, key_.writable());
    }

    [[nodiscard]] Provider& provider() const { return *provider_; }
    [[nodiscard]] KeyView view() const { return key_.view(); }
    // For a record with this provider, on the thread that holds the engine. It may be null.
    KeyState* state() { return state_ = provider_->state_for(view(), state_); }
    [[nodiscard]] TrafficKey next() const { return {*provider_, next_key(key_)}; }

  private:
    Provider* provider_;
    Secret key_;
    KeyState* state_ = nullptr;
};

} // namespace mpisecure
