#pragma once

#include "base/bytes.h"
#include "base/non_copyable.h"

namespace mpisecure {

class OutgoingRecord : NonCopyable {
  public:
    virtual ~OutgoingRecord() = default;

    [[nodiscard]] std::size_t size() const { return size_; }

    // Once only, while its plaintext lasts.
    virtual void write_to(Bytes output) = 0;
    // Null until then.
    [[nodiscard]] const Byte* written_at() const { return written_at_; }

  protected:
    void note_writing(Bytes output) {
        if (written_at_ != nullptr || output.size() != size_)
            fail("internal error: a record was written twice, or to the wrong size");
        written_at_ = output.data();
    }

  private:
    friend class SealedRecord;
    friend class ClearRecord;
    explicit OutgoingRecord(std::size_t size) : size_(size) {}

    std::size_t size_;
    const Byte* written_at_ = nullptr;
};

// The only thing that the fabric sends where a network may be. Only a Sealer can make
// one, and all that can be got from it is ciphertext.
class SealedRecord : public OutgoingRecord {
    friend class Sealer;
    explicit SealedRecord(std::size_t size) : OutgoingRecord(size) {}
};

// The fabric takes one for a NodeEndpoint alone.
class ClearRecord : public OutgoingRecord {
    friend class Sealer;
    explicit ClearRecord(std::size_t size) : OutgoingRecord(size) {}
};

} // namespace mpisecure
