// Datatypes as runs and strides, which a target can follow with no call into MPICH.
#pragma once

#include "protocol/rma/types.h"
#include "protocol/upcalls.h"

namespace mpisecure::rma {

using Run = mpisecure_run;

static_assert(MPISECURE_LARGEST_ELEMENT <= kMaxElementSize);

inline Run run_of(std::uint64_t offset, std::size_t size) {
    return {offset, size, 1, 0};
}

inline std::uint64_t number_of(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address);
}

inline Byte* address_at(std::uint64_t number) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as for MPI_BOTTOM
    return reinterpret_cast<Byte*>(number);
}

// Most small operations move one word, which needs no call.
inline void copy_piece(ConstBytes from, Byte* to) {
    if (from.size() == sizeof(std::uint64_t))
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a null result is never read into
        std::memcpy(to, from.data(), sizeof(std::uint64_t));
    else
        copy_bytes(from, to);
}

// Walks through runs, in steps of any size. The caller knows how many bytes there are.
class RunCursor {
  public:
    RunCursor(std::uint64_t base, std::span<const Run> runs) : base_(base), later_(runs) {}
    RunCursor(std::uint64_t base, const Data& data, Upcalls& upcalls)
        : base_(base + number_of(data.address)), layout_(data.layout), upcalls_(&upcalls),
          current_(layout_ == nullptr ? run_of(base_, data.size) : Run{}) {}

    // The rest of the current block.
    Run block() {
        if (current_.count == 0)
            load();
        return run_of(current_.offset + passed_, current_.length - passed_);
    }
    // At least one byte, and at most that many.
    Run take(std::size_t most);

    // Calls `visit(run)` for the next runs, which have `size` bytes, while that gives true.
    template <class Visit>
    void for_each(std::size_t size, Visit visit) {
        for (bool goes_on = true; size != 0 && goes_on;) {
            // Whole runs need none of the cursor's state.
            const bool is_whole = current_.count == 0 && !later_.empty() &&
                                  later_.front().length * later_.front().count <= size;
            const Run run = is_whole ? Run{base_ + later_.front().offset, later_.front().length,
                                           later_.front().count, later_.front().stride}
                                     : take(size);
            later_ = later_.subspan(is_whole ? 1 : 0);
            size -= run.length * run.count;
            goes_on = visit(run);
        }
    }

    // These three need the offsets to be addresses.
    Bytes take_bytes(std::size_t size) { return {address_at(take(size).offset), size}; }
    void gather(Bytes output);
    void scatter(ConstBytes input);

  private:
    void load();

    std::uint64_t base_;
    std::span<const Run> later_;
    void* layout_ = nullptr; // which has more
    Upcalls* upcalls_ = nullptr;
    Run current_{};          // its blocks that have yet to end
    std::size_t passed_ = 0; // of the first of those
};

// The runs of one piece.
class RunList { // NOLINT(*-member-init): only the runs that it has are read
  public:
    // Whole elements, and at most `most` bytes. Gives how many that was.
    std::size_t fill(RunCursor& from, std::size_t most, std::size_t element);
    [[nodiscard]] std::span<const Run> runs() const { return {runs_.data(), count_}; }
    [[nodiscard]] bool is_scattered() const { return count_ != 1 || runs_[0].count != 1; }

    [[nodiscard]] std::size_t encoded_size() const;
    void write(Writer& frame) const;
    // Throws Malformed, also unless they have `size` bytes.
    void read(Reader& frame, std::size_t size);

  private:
    // A piece has these, and as many more as complete its last element.
    static constexpr std::size_t kUsualRuns = 512;

    std::size_t count_ = 0;
    std::array<Run, kUsualRuns + kMaxElementSize> runs_;
};

} // namespace mpisecure::rma
