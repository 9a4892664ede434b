// A peer that has the key, and breaks the protocol of one-sided operations.
#include "simulated_window.h"

namespace mpisecure {
namespace {

constexpr std::uint32_t kShortestStream = rma::kLongestInline + 8;
constexpr std::uint32_t kAttackedSize = 2 * kShortestStream;
constexpr int kScatteredPut = rma::Piece::kScattered | MPISECURE_PUT;

// Rank 1. No other rank is polled, so nothing answers it but the test.
struct AttackedRank { // NOLINT(*.Padding): each member needs those before it
    AttackedRank() {
        for (const std::size_t rank : {0U, 2U, 3U})
            job[rank].polled_by.reset();
        job[3].gather = MPISECURE_ALONE;
    }

    // Rank 3 carries the record, in place of one of its own.
    void take(const Buffer& plaintext, std::uint32_t from = 0,
              RecordKind kind = RecordKind::frames) {
        auto record = job[from].engine.peer(1).sealer.seal(kind, {}, plaintext);
        network.tap = [&](Buffer& bytes) {
            bytes.resize(record.size());
            record.write_to(bytes);
        };
        job[3].send(1, 0, {});
        network.tap = nullptr;
        job.settle();
    }

    void expect_failure(std::string_view reason, std::initializer_list<Buffer> frames,
                        std::uint32_t from = 0) {
        EXPECT_TRUE(fails_with({concat("from rank ", from), "breaks the protocol", reason},
                               [&] { take(joined(frames), from); }))
            << reason << ": " << hex_of(*frames.begin()).substr(0, 64);
        EXPECT_TRUE(is_untouched()) << reason;
    }
    [[nodiscard]] bool is_untouched() const { return window.with_margins() == before; }

    Network network{1};
    Job job{4, default_settings()};
    SimulatedWindow window{job, 1, {.size = kAttackedSize, .margin = kAttackedSize}};
    const Buffer before = window.with_margins();
};

// It holds its own lock, and rank 0 has asked for that.
struct LockedRank : AttackedRank {
    LockedRank() {
        window->lock(1, MPISECURE_EXCLUSIVE);
        take(sync_of(rma::Sync::lock_shared));
    }
};

// It waits for two results from rank 0.
struct FetchingRank : AttackedRank {
    FetchingRank() {
        window->lock(0, MPISECURE_UNCHECKED);
        short_result = &window.get(0, 0, 8);
        window.get(0, 0, kShortestStream);
    }
    ~FetchingRank() { EXPECT_EQ(short_result->bytes, Buffer(8, 0xEE)); }

    static constexpr std::uint32_t kShortId = 0;
    static constexpr std::uint32_t kLongId = 1;
    const Transfer* short_result;
};

Buffer any_fetch_id() {
    return Buffer(sizeof(std::uint32_t));
}

TEST(BrokenOrigin, IsObeyedWhileItKeepsTheRules) {
    AttackedRank rank;
    Buffer expected = rank.window.contents();
    rank.take(joined({piece_of(kScatteredPut, 0, 2),
                      strided_run_of({kAttackedSize - 1, 1, 2, 1 - std::uint64_t{kAttackedSize}}),
                      {7, 9}}));
    expected.back() = 7;
    expected.front() = 9;
    EXPECT_TRUE(rank.window.contents() == expected);
}

TEST(BrokenOrigin, NamesAnUnknownWindow) {
    constexpr std::uint16_t kOther = SimulatedWindow::kId + 1;
    for (const Buffer& head : {frame_of(rma::Piece{MPISECURE_PUT, kOther, 0, 1}),
                               frame_of(rma::Sync{rma::Sync::flush, kOther, 0}),
                               frame_of(rma::Sync{rma::Sync::post, kOther, 0})})
        AttackedRank().expect_failure("unknown window", {sync_of(rma::Sync::flush), head, {0}});
}

TEST(BrokenOrigin, NamesAWindowThatHasBeenFreed) {
    AttackedRank rank;
    rank.take(sync_of(rma::Sync::flush));
    rank.job[1].engine.remove_window(rank.window.state());
    rank.expect_failure("unknown window", {piece_of(MPISECURE_PUT, 0, 8), Buffer(8)});
}

TEST(BrokenOrigin, AsksForAnUnknownActionOperationOrType) {
    for (const int action : {MPISECURE_COMPARE_SWAP + 1, 0xff})
        AttackedRank().expect_failure("unknown kind", {piece_of(action, 0, 8), Buffer(40)});
    const Buffer sum = piece_of(MPISECURE_ACCUMULATE, 0, 8);
    for (const Buffer& reduction :
         {reduction_of(MPISECURE_REPLACE, 0), reduction_of(kAddition + 1, 8),
          reduction_of(kAddition, kMaxElementSize + 1)}) {
        AttackedRank().expect_failure("is unknown", {sum, reduction, Buffer(8)});
        // The target remembers the last that it has checked.
        AttackedRank().expect_failure(
            "is unknown", {sum, reduction_of(kAddition, 8), Buffer(8), sum, reduction, Buffer(8)});
    }
}

TEST(BrokenOrigin, SendsAPieceOfAWrongSize) {
    AttackedRank().expect_failure("whole number", {piece_of(MPISECURE_PUT, 0, 0)});
    for (const std::uint32_t size : {0U, 4U, 12U, kShortestStream + 1})
        AttackedRank().expect_failure("whole number", {piece_of(MPISECURE_ACCUMULATE, 0, size),
                                                       reduction_of(kAddition, 8), noise(size, 1)});
    for (const std::uint8_t action : {MPISECURE_FETCH, MPISECURE_FETCH_ACCUMULATE})
        AttackedRank().expect_failure(
            "too long",
            {piece_of(action, 0, static_cast<std::uint32_t>(rma::longest_piece(action) + 8)),
             reduction_of(kAddition, 8), any_fetch_id()});
    AttackedRank().expect_failure("too long", {piece_of(kScatteredPut, 0, kShortestStream),
                                               strided_run_of({0, 8, kShortestStream / 8, 8})});
}

TEST(BrokenOrigin, RepeatsWhatCannotBeRepeated) {
    constexpr auto kId = SimulatedWindow::kId;
    AttackedRank().expect_failure("repeated", {frame_of(rma::Piece{kScatteredPut, kId, 0, 8, 1})});
    AttackedRank().expect_failure(
        "repeated",
        {frame_of(rma::Piece{MPISECURE_GET, kId, 0, kKiB, 16}), any_fetch_id(), Buffer(64)});
    AttackedRank().expect_failure(
        "cut short", {frame_of(rma::Piece{MPISECURE_PUT, kId, 0, 8, 2}), noise(8 + 12, 1)});
}

TEST(BrokenOrigin, IsRefusedAPieceOneOfWhoseRepeatsLeavesTheWindow) {
    AttackedRank rank;
    rank.take(joined({frame_of(rma::Piece{MPISECURE_PUT, SimulatedWindow::kId, 0, 8, 1}),
                      noise(8, 1), Buffer(4, 0xFF), noise(8, 2)}));
    EXPECT_TRUE(rank.job[1].engine.counters().records_sealed == 1 && rank.is_untouched());
}

TEST(BrokenOrigin, AsksForMoreThanItTakes) {
    for (const int action : {MPISECURE_GET, MPISECURE_FETCH}) {
        const Buffer request =
            action == MPISECURE_GET
                ? joined({piece_of(action, 0, rma::kLongestInline), any_fetch_id()})
                : joined({piece_of(action, 0, kAttackedSize), reduction_of(kAddition, 8),
                          any_fetch_id()});
        Buffer requests;
        for (int count = 0; count < 4096; ++count)
            requests.insert(requests.end(), request.begin(), request.end());
        AttackedRank().expect_failure("more than it takes", {requests});
    }
}

TEST(BrokenOrigin, ReleasesALockThatIsNotItsOwn) {
    LockedRank().expect_failure("not locked", {sync_of(rma::Sync::unlock)}, 2);
}

TEST(BrokenOrigin, ComparesAndSwapsAnythingButOneElement) {
    constexpr int kSwap = MPISECURE_COMPARE_SWAP;
    const Buffer replace = reduction_of(MPISECURE_REPLACE, 8);
    for (const Buffer& head : {joined({piece_of(kSwap, 0, 16), replace}),
                               joined({piece_of(kSwap, 0, kShortestStream), replace}),
                               joined({piece_of(kSwap, 0, 8), reduction_of(kAddition, 8)}),
                               joined({piece_of(rma::Piece::kScattered | kSwap, 0, 8), replace})})
        AttackedRank().expect_failure(
            "not of one element",
            {head, any_fetch_id(), strided_run_of({0, 4, 2, 8}), noise(32, 1)});
}

TEST(BrokenOrigin, CutsAPieceShortAnywhere) {
    const Buffer whole =
        joined({piece_of(rma::Piece::kScattered | MPISECURE_FETCH_ACCUMULATE, 0, 8),
                reduction_of(MPISECURE_REPLACE, 4), any_fetch_id(), strided_run_of({0, 4, 2, 8}),
                noise(8, 1)});
    AttackedRank().take(whole);
    for (std::size_t size = 1; size < whole.size(); ++size)
        AttackedRank().expect_failure("cut short", {copy_of(ConstBytes(whole).first(size))});
}

TEST(BrokenOrigin, SendsRunsThatDoNotAddUp) {
    for (const rma::Run& second : std::initializer_list<rma::Run>{
             {0, 0, 2, 8}, {0, 4, 0, 8}, {0, 5, 1, 0}, {0, 1, 5, 1}, {0, 0x7fff, 0xffff, 0}})
        AttackedRank().expect_failure("do not add up",
                                      {piece_of(kScatteredPut, 0, 8), strided_run_of({0, 2, 2, 2}),
                                       strided_run_of(second), Buffer(8)});
}

TEST(BrokenOrigin, UnlocksWhatIsNotLocked) {
    AttackedRank().expect_failure("not locked", {sync_of(rma::Sync::unlock)});
}

TEST(BrokenOrigin, DoesNotWaitForItsLock) {
    LockedRank().expect_failure("streams before", {piece_of(MPISECURE_PUT, 0, kShortestStream)});
    for (const rma::Sync::Step step : {rma::Sync::lock_shared, rma::Sync::lock_exclusive,
                                       rma::Sync::lock_all, rma::Sync::complete, rma::Sync::fence})
        LockedRank().expect_failure("while it waits", {sync_of(step)});
    for (const Buffer& one :
         {joined({piece_of(MPISECURE_PUT, 0, kKiB), Buffer(kKiB)}), sync_of(rma::Sync::flush)}) {
        Buffer allowed;
        while (allowed.size() + one.size() <= rma::kMostBehindLock)
            allowed.insert(allowed.end(), one.begin(), one.end());
        LockedRank rank;
        rank.take(allowed);
        rank.expect_failure("too much", {copy_of(ConstBytes(allowed).first(20 * one.size()))});
    }
}

TEST(BrokenOrigin, IsNamedForAFrameThatFailsOnlyWhenItIsReplayed) {
    LockedRank rank;
    EXPECT_TRUE(fails_with({"from rank 0", "breaks the protocol"}, [&] {
        rank.take(joined({sync_of(rma::Sync::unlock), sync_of(rma::Sync::unlock)}));
        rank.window->unlock(1);
        rank.job.settle();
    }));
}

TEST(BrokenOrigin, StreamsMoreThanItHasAnnounced) {
    AttackedRank rank;
    rank.take(piece_of(MPISECURE_PUT, kAttackedSize - kShortestStream, kShortestStream));
    EXPECT_TRUE(fails_with({"from rank 0"},
                           [&] { rank.take(Buffer(kShortestStream + 1), 0, RecordKind::bulk); }));
    EXPECT_TRUE(rank.is_untouched());
}

// A dynamic window's origin cannot know better, so this is answered and the job goes on.
TEST(BrokenOrigin, IsRefusedEveryPieceThatLeavesTheWindow) {
    AttackedRank rank;
    std::uint64_t refusals = 0;
    auto expect_refusal = [&](int action, std::uint64_t offset, std::uint32_t size,
                              const Buffer& runs) {
        const auto plain = static_cast<std::uint8_t>(action);
        const bool is_long = size > rma::kLongestInline;
        const Buffer operand = noise(rma::operand_size(plain, size), 1);
        rank.take(
            joined({piece_of(action | (runs.empty() ? 0 : rma::Piece::kScattered), offset, size),
                    rma::is_atomic(plain) ? reduction_of(MPISECURE_REPLACE, 8) : Buffer(),
                    rma::has_result(plain) ? any_fetch_id() : Buffer(), runs,
                    is_long ? Buffer() : operand}));
        if (is_long && !operand.empty())
            rank.take(operand, 0, RecordKind::bulk);
        const Counters counters = rank.job[1].engine.counters();
        EXPECT_TRUE(counters.records_sealed == ++refusals && counters.active_sends == 0 &&
                    rank.is_untouched())
            << action << ' ' << offset << ' ' << size << ' ' << hex_of(runs);
    };
    for (int action = MPISECURE_PUT; action <= MPISECURE_COMPARE_SWAP; ++action) {
        for (const std::uint32_t size : {8U, kShortestStream})
            for (const std::uint64_t offset :
                 {std::uint64_t{kAttackedSize - size + 1}, UINT64_MAX, -std::uint64_t{size}})
                if (size == 8 || action <= MPISECURE_ACCUMULATE)
                    expect_refusal(action, offset, size, {});
        if (action == MPISECURE_COMPARE_SWAP)
            continue;
        for (const std::uint64_t stride :
             {std::uint64_t{kAttackedSize / 2}, -std::uint64_t{1}, std::uint64_t{1} << 63})
            expect_refusal(
                action, 0, 32,
                joined({strided_run_of({64, 8, 1, 0}), strided_run_of({0, 8, 3, stride})}));
    }
}

TEST(BrokenTarget, AnswersAFetchThatItWasNotSent) {
    constexpr std::string_view kReason = "operation that was not sent";
    for (const std::uint32_t id : {FetchingRank::kLongId + 1, UINT32_MAX}) {
        FetchingRank().expect_failure(kReason, {frame_of(rma::Reply{id}), Buffer(8)});
        FetchingRank().expect_failure(kReason, {frame_of(rma::Refusal{id})});
    }
    FetchingRank().expect_failure(kReason,
                                  {frame_of(rma::Reply{FetchingRank::kShortId}), Buffer(8)}, 2);
    FetchingRank().expect_failure(kReason, {frame_of(rma::Refusal{FetchingRank::kShortId})}, 2);
}

TEST(BrokenTarget, AnswersAFetchTwice) {
    const Buffer reply = frame_of(rma::Reply{FetchingRank::kLongId});
    const Buffer refusal = frame_of(rma::Refusal{FetchingRank::kLongId});
    for (const Buffer& first : {reply, refusal}) {
        for (const Buffer& second : {reply, refusal}) {
            FetchingRank rank;
            rank.take(first);
            rank.expect_failure("operation that was not sent", {second});
        }
    }
}

TEST(BrokenTarget, SendsAResultOfAWrongSize) {
    FetchingRank().expect_failure("cut short",
                                  {frame_of(rma::Reply{FetchingRank::kShortId}), Buffer(7)});
    FetchingRank rank;
    rank.take(frame_of(rma::Reply{FetchingRank::kLongId}));
    EXPECT_TRUE(fails_with({"from rank 0"},
                           [&] { rank.take(Buffer(kShortestStream + 1), 0, RecordKind::bulk); }));
}

TEST(BrokenTarget, NamesAnUnknownStepOrRank) {
    for (const Buffer& sync : {sync_of(rma::Sync::refused + 1), sync_of(rma::Sync::post, 4),
                               sync_of(rma::Sync::flushed, UINT32_MAX)})
        FetchingRank().expect_failure("no such step or rank", {sync});
}

TEST(BrokenTarget, AnswersAFlushThatItWasNotSent) {
    constexpr std::string_view kReason = "flush that was not sent";
    FetchingRank().expect_failure(kReason, {sync_of(rma::Sync::flushed)});
    FetchingRank().expect_failure(kReason, {sync_of(rma::Sync::refused, 2)}, 2);
    for (const std::uint32_t from : {0U, 2U}) {
        AttackedRank rank;
        rank.window->lock(0, MPISECURE_SHARED);
        rank.window.when_stuck = [&] {
            if (from == 0)
                rank.take(sync_of(rma::Sync::flushed));
            rank.take(sync_of(rma::Sync::flushed), from);
        };
        EXPECT_TRUE(fails_with({concat("from rank ", from), kReason},
                               [&] { rank.window->flush(0, false); }));
    }
}

} // namespace
} // namespace mpisecure
