#pragma once

#include "crypto/provider.h"
#include "keys/key_schedule.h"

#include <utility>

namespace mpisecure {

// A key in use. What the provider has kept of it is wiped with it.
class TrafficKey {
  public:
    TrafficKey(Provider& provider, Secret key) : provider_(&provider), key_(std::move(key)) {}
    TrafficKey(TrafficKey&& other) noexcept
        : provider_(std::exchange(other.provider_, nullptr)), key_(std::move(other.key_)) {}
    TrafficKey& operator=(TrafficKey&& other) noexcept {
        std::swap(provider_, other.provider_);
        std::swap(key_, other.key_);
        return *this;
    }
    ~TrafficKey() {
        if (provider_ != nullptr)
            provider_->forget(key_.writable());
    }

    [[nodiscard]] Provider& provider() const { return *provider_; }
    [[nodiscard]] KeyView view() const { return key_.view(); }
    [[nodiscard]] TrafficKey next() const { return {*provider_, next_key(key_)}; }

  private:
    Provider* provider_;
    Secret key_;
};

} // namespace mpisecure
