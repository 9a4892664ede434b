#include "protocol/rma/runs.h"

namespace mpisecure::rma {
namespace {

// In a length on the wire: a count and a stride follow.
constexpr std::uint16_t kStrided = 0x8000;

// Calls `copy(block, packed, length)` for each block. The usual lengths are constants, so that
// copying a block is an instruction or two. Gives the end of the packed bytes.
template <class Packed, class Copy>
Packed* for_each_block(const Run& run, Packed* packed, Copy copy) {
    auto loop = [=, offset = run.offset, count = run.count, stride = run.stride](auto length) {
        for (std::uint64_t index = 0; index < count; ++index)
            copy(address_at(offset + index * stride), packed + index * length, length);
        return packed + count * length;
    };
    // The lengths of single blocks vary too much to pay for a choice.
    switch (run.count != 1 ? run.length : 0) {
    case 4:
        return loop(std::integral_constant<std::size_t, 4>());
    case 8:
        return loop(std::integral_constant<std::size_t, 8>());
    case 16:
        return loop(std::integral_constant<std::size_t, 16>());
    default:
        return loop(run.length);
    }
}

} // namespace

void RunCursor::load() {
    if (later_.empty() && layout_ != nullptr)
        later_ = upcalls_->next_runs(layout_);
    if (later_.empty())
        fail("a datatype gave less data than its size");
    current_ = later_.front();
    current_.offset += base_;
    later_ = later_.subspan(1);
}

Run RunCursor::take(std::size_t most) {
    Run taken = block();
    if (taken.length > most) {
        passed_ += most;
        return run_of(taken.offset, most);
    }
    if (passed_ == 0 && current_.count != 1)
        taken = {current_.offset, current_.length, std::min(current_.count, most / current_.length),
                 current_.stride};
    passed_ = 0;
    current_.offset += taken.count * current_.stride;
    current_.count -= taken.count;
    return taken;
}

[[gnu::flatten]] void RunCursor::gather(Bytes output) {
    for_each(output.size(), [next = output.data()](const Run& run) mutable {
        next = for_each_block(run, next, [](const Byte* block, Byte* packed, std::size_t length) {
            copy_bytes({block, length}, packed);
        });
        return true;
    });
}

[[gnu::flatten]] void RunCursor::scatter(ConstBytes input) {
    for_each(input.size(), [next = input.data()](const Run& run) mutable {
        next = for_each_block(run, next, [](Byte* block, const Byte* packed, std::size_t length) {
            copy_bytes({packed, length}, block);
        });
        return true;
    });
}

[[gnu::flatten]] std::size_t RunList::fill(RunCursor& from, std::size_t most, std::size_t element) {
    count_ = 0;
    std::size_t size = 0;
    auto add = [&](const Run& run) {
        runs_[count_++] = {run.offset, run.length, run.count, run.stride};
        size += run.length * run.count;
        return count_ != kUsualRuns;
    };
    from.for_each(most - most % element, add);
    from.for_each((element - size % element) % element, add);
    return size;
}

std::size_t RunList::encoded_size() const {
    const auto strided =
        std::ranges::count_if(runs(), [](const Run& run) { return run.count != 1; });
    return (count_ + static_cast<std::size_t>(strided)) *
           (sizeof(std::uint16_t) + sizeof(std::uint64_t));
}

[[gnu::flatten]] void RunList::write(Writer& frame) const {
    Writer out(frame.reserve(encoded_size())); // which can stay in registers
    for (const Run& run : runs()) {
        out.put(static_cast<std::uint16_t>(run.length | (run.count != 1 ? kStrided : 0U)));
        out.put(run.offset);
        if (run.count != 1) {
            out.put(static_cast<std::uint16_t>(run.count));
            out.put(run.stride);
        }
    }
}

[[gnu::noinline, gnu::flatten]] void RunList::read(Reader& frame, std::size_t size) {
    Reader in = frame;
    for (count_ = 0; size != 0; ++count_) {
        expect(count_ < runs_.size(), "a piece has too many runs");
        const auto length = in.get<std::uint16_t>();
        const bool is_strided = (length & kStrided) != 0;
        Run& run = runs_[count_];
        run.length = length & (kStrided - 1U);
        run.offset = in.get<std::uint64_t>();
        run.count = is_strided ? in.get<std::uint16_t>() : 1;
        run.stride = is_strided ? in.get<std::uint64_t>() : 0;
        const std::size_t bytes = run.length * run.count;
        expect(bytes != 0 && bytes <= size, "a piece's runs do not add up to its size");
        size -= bytes;
    }
    frame = in;
}

} // namespace mpisecure::rma
