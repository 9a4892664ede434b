#pragma once

namespace mpisecure {

// A base for objects that others point to, which must not be copied or moved.
struct NonCopyable {
    NonCopyable() = default;
    NonCopyable(const NonCopyable&) = delete;
    NonCopyable& operator=(const NonCopyable&) = delete;
};

} // namespace mpisecure
