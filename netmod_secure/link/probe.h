// Asks whether a peer's process is alive, by a way that does not depend on its link.
#pragma once

#include "base/bytes.h"
#include "base/non_copyable.h"

#include <memory>
#include <vector>

namespace mpisecure {

enum class Liveness : std::uint8_t {
    silent,  // its host does not answer
    gone,    // its host answers that it has ended
    away,    // it is stopped, or does not look; or there is no way to ask
    polling, // it looks at its links, in MPI or in its progress thread
};

class Probe : NonCopyable {
  public:
    virtual ~Probe() = default;
    // What has come back so far. Call it once.
    virtual Liveness answer() = 0;
};

// A peer's probe port, in few bytes.
struct ProbeTarget {
    std::uint32_t host;
    std::uint16_t port;
};

// Answers are not authenticated. They count only against a link that is already overdue, and
// whoever can forge them can also cut that link.
class ProbePort : NonCopyable {
  public:
    virtual ~ProbePort() = default;

    [[nodiscard]] virtual std::vector<Byte> address() const = 0;
    // Tells those who have asked that this process is polling.
    virtual void answer_probes() = 0;
    // Throws Malformed if that is no address of a probe port.
    virtual ProbeTarget target_at(ConstBytes address) = 0;
    virtual std::unique_ptr<Probe> probe(ProbeTarget target) = 0;
};

} // namespace mpisecure
