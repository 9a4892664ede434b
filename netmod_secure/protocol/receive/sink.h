#pragma once

#include "protocol/upcalls.h"

#include <array>

namespace mpisecure {

// Puts a message's bytes where they go, in pieces of any size. What does not fit
// is dropped, and an element that a piece splits is carried over to the next.
class Sink { // NOLINT(*-member-init): only what has been carried is read
  public:
    // Once, before anything else.
    void set_destination(const Data& data) { data_ = data; }

    [[nodiscard]] const Data& data() const { return data_; }
    [[nodiscard]] std::size_t stored() const { return offset_; }
    [[nodiscard]] bool mismatched() const { return stuck_ || carried_ != 0; }

    void write(Upcalls& upcalls, ConstBytes bytes);

    // For contiguous data that is opened where it belongs.
    [[nodiscard]] Bytes unfilled() const {
        return Bytes(static_cast<Byte*>(data_.address), data_.size).subspan(offset_);
    }
    void mark_filled(std::size_t size) { offset_ += size; }

  private:
    void write_through_layout(Upcalls& upcalls, ConstBytes bytes);
    std::size_t unpack(Upcalls& upcalls, ConstBytes bytes);
    void carry(ConstBytes bytes);

    Data data_{};
    std::size_t offset_ = 0;
    std::size_t carried_ = 0;
    bool stuck_ = false;
    std::array<Byte, kMaxElementSize> carry_;
};

} // namespace mpisecure
