#include "crypto/key_state.h"

namespace mpisecure {
namespace {

// Each key that finds no state moves the sweep on by one. So in an exchange with hundreds of peers,
// those that have a state keep it.
constexpr unsigned kIdleSweepsBeforeLoss = 8;

} // namespace

KeyState* KeyStates::lend(KeyView key) {
    if (free_.empty() && all_.size() < kMost)
        for (KeyState& state : *batches_.emplace_back(make_guarded<Batch>()))
            free_.push_back(all_.emplace_back(&state));
    if (free_.empty()) {
        KeyState* next = all_[swept_++ % all_.size()];
        if (next->idle_sweeps++ < kIdleSweepsBeforeLoss)
            return nullptr;
        take_back(next, KeyView(next->key, kKeySize));
    }
    KeyState* state = free_.back();
    free_.pop_back();
    state->key = key.data();
    return state;
}

void KeyStates::take_back(KeyState* state, KeyView key) {
    if (!renew(state, key))
        return;
    wipe({reinterpret_cast<Byte*>(state), sizeof *state});
    free_.push_back(state);
}

} // namespace mpisecure
