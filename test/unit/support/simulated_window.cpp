#include "simulated_window.h"

namespace mpisecure {
namespace {

// More than the polls that a test's calls make in passing.
constexpr int kQuietRoundsWhenStuck = 100;

} // namespace

SimulatedWindow::SimulatedWindow(Job& job, std::uint32_t rank, const WindowOptions& options)
    : job_(job), process_(job[rank]),
      storage_(noise(options.size + 2 * options.margin, 1000 + rank)),
      memory_(Bytes(storage_).subspan(options.margin, options.size)),
      window_(process_.engine, process_, *this,
              {kId, rank, static_cast<std::uint32_t>(job.processes.size()), options.is_dynamic,
               options.is_dynamic ? nullptr : memory_.data(), options.size, nullptr, nullptr, 0}) {
    window_.set_extents(std::array{mpisecure_extent{options.size, 1}});
}

rma::Access SimulatedWindow::describe(mpisecure_action action, std::uint32_t rank,
                                      std::uint64_t offset, std::size_t size,
                                      std::uint32_t element) {
    rma::Access access{};
    access.effect = {.action = static_cast<std::uint8_t>(action),
                     .operation = element != 0 ? kAddition : std::uint8_t{MPISECURE_REPLACE},
                     .element = static_cast<std::uint16_t>(std::max(element, 1U)),
                     .type = element};
    access.rank = rank;
    access.displacement = static_cast<std::int64_t>(offset);
    access.span = access.target.size = size;
    return access;
}

void SimulatedWindow::issue(const rma::Access& access, Completion completion) {
    const std::size_t size = access.target.size;
    const bool has_layouts = access.operand.layout != nullptr || access.result.layout != nullptr ||
                             access.target.layout != nullptr;
    if (size != 0 && !has_layouts && completion.done == nullptr &&
        (access.operand.size == size || rma::operand_size(access.effect.action, size) == 0)) {
        rma::PlainAccess plain{
            access.effect,         access.rank, access.displacement, size, access.operand.address,
            access.result.address, false};
        Buffer with_expected;
        if (access.expected != nullptr) {
            with_expected = joined(
                {copy_of(bytes_at(plain.operand, size)), copy_of(bytes_at(access.expected, size))});
            plain.operand = with_expected.data();
        }
        if (window_.try_mapped(plain) || window_.try_send(plain))
            return;
    }
    window_.access(access, completion);
}

Transfer& SimulatedWindow::put(std::uint32_t rank, std::uint64_t offset, Buffer bytes,
                               std::uint32_t element) {
    Transfer& operand = process_.make(std::move(bytes));
    rma::Access access = describe(element != 0 ? MPISECURE_ACCUMULATE : MPISECURE_PUT, rank, offset,
                                  operand.bytes.size(), element);
    access.operand = operand.data();
    issue(access);
    return operand;
}

Transfer& SimulatedWindow::get(std::uint32_t rank, std::uint64_t offset, std::size_t size,
                               bool has_request) {
    Transfer& result = process_.make(Buffer(size, 0xEE));
    rma::Access access = describe(MPISECURE_GET, rank, offset, size);
    access.result = result.data();
    issue(access, has_request ? result.completion() : Completion{});
    return result;
}

void SimulatedWindow::wait_a_round() {
    quiet_rounds_ = job_.poll() ? 0 : quiet_rounds_ + 1;
    if (after_each_round)
        after_each_round();
    if (quiet_rounds_ < kQuietRoundsWhenStuck)
        return;
    if (!when_stuck)
        fail("a window waits for something that never comes");
    quiet_rounds_ = 0;
    std::exchange(when_stuck, nullptr)();
}

SimulatedWindows::SimulatedWindows(Job& job, const WindowOptions& options) {
    for (std::uint32_t rank = 0; rank < job.processes.size(); ++rank)
        ends_.emplace_back(job, rank, options);
}

std::vector<rma::Run> random_runs(std::mt19937& random, std::size_t size, std::size_t longest) {
    std::vector<rma::Run> runs;
    for (std::uint64_t start = 0; size != 0;) {
        const std::uint64_t length = 1 + random() % std::min(size, longest);
        const std::uint64_t count =
            random() % 2 == 0 ? 1 : std::min<std::uint64_t>(1 + random() % 9, size / length);
        const std::uint64_t stride = length + random() % (3 * length);
        runs.push_back(random() % 2 == 0
                           ? rma::Run{start, length, count, stride}
                           : rma::Run{start + (count - 1) * stride, length, count, -stride});
        start += count * stride;
        size -= count * length;
    }
    std::ranges::shuffle(runs, random);
    return runs;
}

std::vector<std::uint64_t> offsets_of(std::span<const rma::Run> runs) {
    std::vector<std::uint64_t> offsets;
    for (const rma::Run& run : runs)
        for (std::uint64_t at = 0; at < run.count * run.length; ++at)
            offsets.push_back(run.offset + at / run.length * run.stride + at % run.length);
    return offsets;
}

Buffer joined(std::initializer_list<Buffer> parts) {
    Buffer all;
    for (const Buffer& part : parts)
        all.insert(all.end(), part.begin(), part.end());
    return all;
}

Buffer piece_of(int action, std::uint64_t offset, std::uint32_t size) {
    return frame_of(
        rma::Piece{static_cast<std::uint8_t>(action), SimulatedWindow::kId, offset, size});
}

Buffer reduction_of(std::uint8_t operation, std::uint32_t type) {
    Buffer bytes = {operation};
    append(bytes, type);
    return bytes;
}

Buffer strided_run_of(const rma::Run& run) {
    Buffer bytes;
    append(bytes, static_cast<std::uint16_t>(run.length | 0x8000));
    append(bytes, run.offset);
    append(bytes, static_cast<std::uint16_t>(run.count));
    append(bytes, run.stride);
    return bytes;
}

Buffer sync_of(std::uint8_t step, std::uint32_t rank) {
    return frame_of(rma::Sync{step, SimulatedWindow::kId, rank});
}

} // namespace mpisecure
