#pragma once

namespace mpisecure {

// A base for objects that others point to, which must not be copied or moved.
struct Pinned {
    Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
};

} // namespace mpisecure
