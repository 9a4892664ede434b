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
    away,    // it is stopped, or computes; or there is no way to ask
    polling, // it waits in MPI, with nothing to do
};

class Probe : NonCopyable {
  public:
    virtual ~Probe() = default;
    // What has come back so far. Call it once.
    virtual Liveness answer() = 0;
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
    virtual std::unique_ptr<Probe> probe(ConstBytes address) = 0;
};

} // namespace mpisecure
