// What passes between a link and the channel above it.
#pragma once

#include "base/non_copyable.h"
#include "keys/card.h"

#include <memory>
#include <optional>

namespace mpisecure {

enum class Protection : bool { sealed, clear };

// Memory in a link's pool that several ranks of the host can read. It goes back to the pool
// once this object is gone and every reader has finished.
class SharedBlock : NonCopyable {
  public:
    virtual ~SharedBlock() = default;
    [[nodiscard]] virtual Bytes bytes() const = 0;
};

// The only thing that a link to a network accepts. Only a Sealer can make one.
class SealedRecord {
  public:
    [[nodiscard]] ConstBytes bytes() const { return bytes_; }
    // Ciphertext that goes with the record by reference. Null unless the link shares blocks.
    [[nodiscard]] const SharedBlock* attachment() const { return attachment_; }

  private:
    friend class Sealer;
    SealedRecord(ConstBytes bytes, const SharedBlock* attachment)
        : bytes_(bytes), attachment_(attachment) {}

    ConstBytes bytes_;
    const SharedBlock* attachment_;
};

// A record that is not sealed. Only a LocalLink accepts one.
class ClearRecord {
  public:
    [[nodiscard]] ConstBytes bytes() const { return bytes_; }

  private:
    friend class Sealer;
    explicit ClearRecord(ConstBytes bytes) : bytes_(bytes) {}

    ConstBytes bytes_;
};

// Keeps some of a link's memory as it is, until this object is gone. The transport outlives it.
class Loan : NonCopyable {
  public:
    virtual ~Loan() = default;
};

class Lender {
  public:
    // Lends the arriving record's attachment or, if it has none, its bytes. At most once.
    virtual std::unique_ptr<Loan> lend() = 0;

  protected:
    ~Lender() = default;
};

// A record as a link hands it over, not yet authenticated. Its bytes last until the call returns.
struct IncomingRecord {
    ConstBytes bytes;
    ConstBytes attachment{};
    // Decided by the link that it came over, never by its bytes.
    Protection protection = Protection::sealed;
    // Set by a link that has authenticated its peer.
    std::optional<ProcessId> sender{};
    // Null if the link needs the memory back at once. Never null with an attachment.
    Lender* lender = nullptr;
};

} // namespace mpisecure
