#include "protocol/rma/runs.h"

namespace mpisecure::rma {
namespace {

// A piece has these, and as many more as complete its last element.
constexpr std::size_t kUsualRuns = 512;
// In a length on the wire: a count and a stride follow.
constexpr std::uint16_t kStrided = 0x8000;

// Calls `copy(block, packed, length)` for each block. The usual lengths are constants, so that
// copying a block is an instruction or two.
template <class Packed, class Copy>
void for_each_block(const Run& run, Packed* packed, Copy copy) {
    auto loop = [=, run = run](auto length) {
        for (std::uint64_t index = 0; index < run.count; ++index)
            copy(address_at(run.offset + index * run.stride), packed + index * length, length);
    };
    switch (run.length) {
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
    while (!output.empty()) {
        const Run run = take(output.size());
        for_each_block(run, output.data(), [](const Byte* block, Byte* packed, std::size_t length) {
            copy_bytes({block, length}, packed);
        });
        output = output.subspan(run.length * run.count);
    }
}

[[gnu::flatten]] void RunCursor::scatter(ConstBytes input) {
    while (!input.empty()) {
        const Run run = take(input.size());
        for_each_block(run, input.data(), [](Byte* block, const Byte* packed, std::size_t length) {
            copy_bytes({packed, length}, block);
        });
        input = input.subspan(run.length * run.count);
    }
}

std::size_t RunList::fill(RunCursor& from, std::size_t most, std::size_t element) {
    runs_.clear();
    most -= most % element;
    std::size_t size = 0;
    while (size < most) {
        const Run& run = runs_.emplace_back(from.take(most - size));
        size += run.length * run.count;
        if (runs_.size() == kUsualRuns)
            most = (size + element - 1) / element * element;
    }
    return size;
}

std::size_t RunList::encoded_size() const {
    const auto strided =
        std::ranges::count_if(runs_, [](const Run& run) { return run.count != 1; });
    return (runs_.size() + static_cast<std::size_t>(strided)) *
           (sizeof(std::uint16_t) + sizeof(std::uint64_t));
}

void RunList::write(Writer& out) const {
    for (const Run& run : runs_) {
        out.put(static_cast<std::uint16_t>(run.length | (run.count != 1 ? kStrided : 0U)));
        out.put(run.offset);
        if (run.count != 1) {
            out.put(static_cast<std::uint16_t>(run.count));
            out.put(run.stride);
        }
    }
}

[[gnu::noinline]] void RunList::read(Reader& in, std::size_t size) {
    runs_.clear();
    while (size != 0) {
        const auto length = in.get<std::uint16_t>();
        Run& run = runs_.emplace_back(run_of(in.get<std::uint64_t>(), length & (kStrided - 1U)));
        if ((length & kStrided) != 0) {
            run.count = in.get<std::uint16_t>();
            run.stride = in.get<std::uint64_t>();
        }
        const std::size_t bytes = run.length * run.count;
        expect(bytes != 0 && bytes <= size, "a piece's runs do not add up to its size");
        size -= bytes;
    }
}

} // namespace mpisecure::rma
