// A process's shared memory: its queue, and then its pool. It is a file in memory with no name,
// so it is gone once its users are, however they end, and takes no room in /dev/shm. Another
// process opens it through /proc, which only the same user may do.
#pragma once

#include "base/descriptor.h"
#include "base/non_copyable.h"
#include "link/shm/queue.h"

#include <memory>
#include <string>

namespace mpisecure {

struct SegmentAddress {
    static constexpr std::size_t kSize = 16;

    // Throws Malformed.
    static SegmentAddress read(Reader& in) {
        return {in.get<std::uint32_t>(), in.get<std::uint32_t>(), in.get<std::uint64_t>()};
    }
    void write(Writer& out) const {
        out.put(process);
        out.put(descriptor);
        out.put(token);
    }

    [[nodiscard]] bool process_has_ended() const;

    std::uint32_t process = 0;
    std::uint32_t descriptor = 0;
    // Random. The file begins with it, so no other passes for it when a process id is reused.
    std::uint64_t token = 0;
};

// One part of a segment, mapped. Both constructors fail with the cause.
class Mapping : NonCopyable {
  public:
    enum class Part : bool { queue, pool };

    Mapping(const Descriptor& file, Part part);
    Mapping(const SegmentAddress& address, Part part);
    ~Mapping();

    [[nodiscard]] Bytes bytes() const { return bytes_; }
    [[nodiscard]] QueueMemory& queue() const;

  private:
    Bytes bytes_;
};

class Segment : NonCopyable {
  public:
    // Fails with the cause.
    Segment();

    [[nodiscard]] const SegmentAddress& address() const { return address_; }
    [[nodiscard]] QueueMemory& queue() const { return queue_.queue(); }
    [[nodiscard]] Bytes pool() const { return pool_.bytes(); }
    // Gives part of the pool its memory now, so that a shortage does not show as SIGBUS later.
    [[nodiscard]] bool allocate(Bytes part) const;

  private:
    SegmentAddress address_;
    Descriptor file_;
    Mapping queue_;
    Mapping pool_;
};

// The same for processes that can open each other's segments: they run on one kernel as one user,
// and see the same process ids. Fails, with the cause, if no other process could open ours.
std::string memory_domain();

} // namespace mpisecure
