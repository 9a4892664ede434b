// Bounds-checked reading and writing. Integers are little-endian on every wire.
#pragma once

#include "base/error.h"

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace mpisecure {

using Byte = std::uint8_t;
using Bytes = std::span<Byte>;
using ConstBytes = std::span<const Byte>;

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;
constexpr std::size_t kCacheLine = 64;

inline ConstBytes bytes_of(std::string_view text) {
    return {reinterpret_cast<const Byte*>(text.data()), text.size()};
}

inline ConstBytes bytes_at(const void* address, std::size_t size) {
    return {static_cast<const Byte*>(address), size};
}

// Above this size, glibc copies with `rep movsb`. AMD's CPUs take several times as long for that at
// some distances between the two addresses, which a frame's header brings about.
constexpr std::size_t kLongestVectorCopy = 2 * kKiB;

[[gnu::noinline]] inline void copy_long(ConstBytes from, Byte* to) {
    std::size_t piece = from.size();
#ifdef __x86_64__
    piece = __builtin_cpu_is("amd") != 0 ? kLongestVectorCopy : piece;
#endif
    for (std::size_t at = 0; at < from.size(); at += piece)
        std::memmove(to + at, &from[at], std::min(piece, from.size() - at));
}

// GCC 12 compiles std::ranges::copy of constant bytes to a loop, a byte at a time.
inline void copy_bytes(ConstBytes from, Byte* to) {
    if (from.size() > kLongestVectorCopy)
        copy_long(from, to);
    else if (!from.empty())
        std::memcpy(to, from.data(), from.size());
}

// Input that breaks its format. Whoever knows the sender catches it and names them.
class Malformed : public Error {
  public:
    using Error::Error;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_input(const char* complaint) {
    throw Malformed(complaint);
}

inline void expect(bool condition, const char* complaint) {
    if (!condition) [[unlikely]]
        refuse_input(complaint);
}

template <std::unsigned_integral T>
T little_endian(T value) {
    if constexpr (std::endian::native == std::endian::big) {
        auto* first = reinterpret_cast<Byte*>(&value);
        std::reverse(first, first + sizeof value);
    }
    return value;
}

class Reader {
  public:
    explicit Reader(ConstBytes input) : rest_(input) {}

    [[nodiscard]] std::size_t remaining() const { return rest_.size(); }

    ConstBytes take(std::size_t size) {
        expect(size <= rest_.size(), "it is cut short");
        const ConstBytes taken = rest_.first(size);
        rest_ = rest_.subspan(size);
        return taken;
    }

    ConstBytes take_last(std::size_t size) {
        expect(size <= rest_.size(), "it is cut short");
        const ConstBytes taken = rest_.last(size);
        rest_ = rest_.first(rest_.size() - size);
        return taken;
    }

    template <std::unsigned_integral T>
    T get() {
        T value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return little_endian(value);
    }

    // As append_sized() wrote it.
    ConstBytes take_sized() { return take(get<std::uint16_t>()); }

  private:
    ConstBytes rest_;
};

class Writer {
  public:
    explicit Writer(Bytes output) : output_(output) {}

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t capacity() const { return output_.size(); }
    [[nodiscard]] Bytes written() const { return output_.first(size_); }
    [[nodiscard]] Bytes spare() const { return output_.subspan(size_); }

    Bytes reserve(std::size_t size) {
        if (size > output_.size() - size_) [[unlikely]]
            fail("internal error: a write passed the end of its buffer");
        size_ += size;
        return output_.subspan(size_ - size, size);
    }

    void put(ConstBytes bytes) { copy_bytes(bytes, reserve(bytes.size()).data()); }

    template <std::unsigned_integral T>
    void put(T value) {
        value = little_endian(value);
        std::memcpy(reserve(sizeof value).data(), &value, sizeof value);
    }

  private:
    Bytes output_;
    std::size_t size_ = 0;
};

// For what is built once, and whose size is not known in advance.
template <std::unsigned_integral T>
void append(std::vector<Byte>& output, T value) {
    output.resize(output.size() + sizeof value);
    Writer(Bytes(output).last(sizeof value)).put(value);
}

// After its size in 2 bytes.
inline void append_sized(std::vector<Byte>& output, ConstBytes bytes) {
    append(output, static_cast<std::uint16_t>(bytes.size()));
    output.insert(output.end(), bytes.begin(), bytes.end());
}

} // namespace mpisecure
