// What is particular to the shared-memory link. link_contract_test.cpp has the rest.
#include "link/shm/pool.h"
#include "link/shm/segment.h"
#include "link/shm/segment_socket.h"
#include "link/shm/shm_address.h"
#include "link/shm/shm_transport.h"
#include "link_ends.h"

#include <deque>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace mpisecure {
namespace {

// Threads on one mapping, because ThreadSanitizer cannot tell that two mappings are one memory.
// It checks these against C++'s memory model, which is weaker than any processor's.
TEST(ShmQueue, GivesEachWritersCellsWholeAndInOrderOverManyLaps) {
    constexpr std::uint64_t kWriters = 3;
    constexpr std::uint64_t kCells = 3000;
    auto body_of = [](std::uint64_t writer, std::uint64_t number) {
        Buffer body =
            noise(1 + (number % 500 == 0 ? kMaxRecordSize : number * 37 % 3000), writer + number);
        body[0] = static_cast<Byte>(writer);
        return body;
    };
    const auto memory = std::make_unique<QueueMemory>();
    std::vector<std::jthread> writers;
    for (std::uint64_t writer = 0; writer < kWriters; ++writer) {
        writers.emplace_back([&, writer] {
            QueueWriter queue(*memory);
            for (std::uint64_t number = 0; number < kCells; ++number) {
                const Buffer body = body_of(writer, number);
                Bytes room;
                while ((room = queue.claim(body.size(), 0)).empty())
                    std::this_thread::yield();
                copy_bytes(body, room.data());
                queue.publish(room);
            }
        });
    }
    QueueReader queue(*memory);
    std::array<std::uint64_t, kWriters> next{};
    for (std::uint64_t cells = 0; cells < kWriters * kCells; ++cells) {
        ConstBytes body;
        while ((body = queue.peek().body).empty())
            std::this_thread::yield();
        EXPECT_TRUE(copy_of(body) == body_of(body[0], next.at(body[0])++));
        queue.pop(body);
    }
    EXPECT_GT(queue.head(), 20 * QueueMemory::kRingSize);
}

// With SCOPE=network a program's own bytes lie in the ring, and may be any numbers at all.
TEST(ShmQueue, DoesNotTakeOldDataForAStamp) {
    const auto memory = std::make_unique<QueueMemory>();
    QueueWriter writer(*memory);
    QueueReader reader(*memory);
    const Bytes first = writer.claim(4 * kKiB, 0);
    for (std::uint64_t at = kCacheLine; at < 4 * kKiB; at += kCacheLine)
        memory->word_at(at) = QueueMemory::stamp_of(QueueMemory::kRingSize + at) | 1;
    writer.publish(first);
    reader.pop(reader.peek().body);
    while (reader.head() < 2 * QueueMemory::kRingSize) {
        ASSERT_TRUE(reader.peek().body.empty()) << reader.head();
        writer.publish(writer.claim(1, 0));
        reader.pop(reader.peek().body);
    }
}

TEST(ShmPool, ReusesASlotOnlyAfterEveryReaderHasFinished) {
    std::vector<std::uint64_t> memory(PoolView::offset_of(2) / 8);
    Pool pool({reinterpret_cast<Byte*>(memory.data()), memory.size() * 8},
              [](Bytes /*slot*/) { return true; });
    std::deque<std::jthread> readers;
    for (int round = 0; round < 100; ++round) {
        std::optional<std::uint32_t> slot;
        while (!(slot = pool.take_for_record(1)))
            std::this_thread::yield();
        std::ranges::fill(pool.bytes_of(*slot), static_cast<Byte>(round));
        for (int reader = 0; reader < 2; ++reader) {
            pool.hold(*slot);
            readers.emplace_back([&pool, round, held = *slot] {
                EXPECT_EQ(std::ranges::count(pool.bytes_of(held), round),
                          PoolView::kRecordSlotSize);
                pool.release(held);
            });
        }
        pool.release(*slot);
    }
}

TEST(ShmSegment, HasNoNameIsItsUsersAloneAndOpensOnlyAtItsOwnAddress) {
    const Segment segment;
    struct stat about {};
    ASSERT_EQ(fstat(static_cast<int>(segment.address().descriptor), &about), 0);
    EXPECT_TRUE(about.st_nlink == 0 && (about.st_mode & 0777) == 0600);
    segment.pool()[5] = 7;
    const Descriptor file = open_memory_file(kSegmentLabel, segment.address());
    EXPECT_EQ(Mapping(file, Mapping::Part::pool).bytes()[5], 7);
    MemoryFileAddress reused = segment.address();
    reused.token ^= 1;
    EXPECT_TRUE(fails_with({"another file"}, [&] { open_memory_file(kSegmentLabel, reused); }));
}

constexpr std::chrono::minutes kLongEnough(1);

TEST(ShmSegment, ComesOverItsSocketUntilItsServerHasGone) {
    const Segment segment;
    std::optional<SegmentServer> server(std::in_place, segment.file(), segment.address().token);
    RemoteSegment remote(segment.address(), false);
    segment.pool()[5] = 7;
    EXPECT_EQ(Mapping(remote.try_open(kLongEnough), Mapping::Part::pool).bytes()[5], 7);
    EXPECT_FALSE(remote.process_has_ended());
    server.reset();
    EXPECT_TRUE(remote.process_has_ended());
    EXPECT_TRUE(fails_with({"has ended"}, [&] { remote.try_open(); }));
}

TEST(ShmSegment, IsNotTakenFromAServerThatHasAnotherFile) {
    const Segment segment;
    const Segment another;
    const SegmentServer server(another.file(), segment.address().token);
    RemoteSegment remote(segment.address(), false);
    EXPECT_TRUE(fails_with({"gives no segment"}, [&] {
        while (!remote.try_open(kLongEnough)) {
        }
    }));
}

TEST(ShmAddress, OneThatReachesAllDoesNotShowThatAllReachEachOther) {
    const Buffer same_network = ShmAddress{{}, false, {2, 1, 0, 0}, 1, "boot"}.encode();
    const Buffer same_processes = ShmAddress{{}, false, {1, 1, 0, 0}, 2, "boot"}.encode();
    const Buffer both = ShmAddress{{}, false, {1, 1, 0, 0}, 1, "boot"}.encode();
    EXPECT_TRUE(all_share_memory(std::array<ConstBytes, 2>{both, same_network}));
    EXPECT_TRUE(all_share_memory(std::array<ConstBytes, 2>{both, same_processes}));
    EXPECT_FALSE(all_share_memory(std::array<ConstBytes, 3>{both, same_network, same_processes}));
}

class Shm : public testing::Test {
  protected:
    LinkEnd& add(bool unsealed = false) {
        return ends.emplace_back(make_shm_transport(unsealed),
                                 static_cast<std::uint32_t>(ends.size()));
    }

    std::deque<LinkEnd> ends;
};

TEST_F(Shm, GoesInClearOnlyIfBothAsk) {
    LinkEnd& from = add(true);
    LinkEnd& to = add(true);
    LinkEnd& sealing = add();
    EXPECT_EQ(from.connect(sealing).unsealed(), nullptr);
    EXPECT_EQ(sealing.connect(to).unsealed(), nullptr);
    LocalLink* link = from.connect(to).unsealed();
    ASSERT_NE(link, nullptr);
    for (const std::size_t size : {std::size_t{100}, 40 * kKiB}) {
        const Buffer text = noise(size, from.sealer.next_sequence());
        link->commit(from.sealer.leave_clear(
            RecordKind::bulk, {}, text, link->reserve(record_size(0, size, Protection::clear))));
    }
    to.poll();
    EXPECT_TRUE(to.has_all_of(from));
    EXPECT_EQ(to.arrived[from.id()][1].protection, Protection::clear);
}

TEST_F(Shm, ABlockIsReadWhereItLiesAndKeptUntilItsLastReaderHasFinished) {
    LinkEnd& origin = add();
    BlockPool unused(64);
    const auto provider = make_sodium_provider();
    Secret chain = secret_of(2);
    std::vector<std::unique_ptr<SharedBlock>> others(PoolView::kBlockSlots - 1);
    std::ranges::generate(others, [&] { return origin.transport->make_shared_block(1); });
    std::optional<ForwardedBlock> block(std::in_place, unused, 999 + kTagSize,
                                        origin.transport->make_shared_block(999 + kTagSize));
    block->take_key(chain);
    block->seal(*provider, {}, noise(999, 1));
    for (int reader = 0; reader < 2; ++reader) {
        LinkEnd& to = add();
        Link& link = origin.connect(to);
        link.commit(origin.sealer_for_another_peer().attach(
            *block, link.reserve_with_attachment(forwarding_record_size(kTagSize))));
        to.borrowing = true;
        to.poll();
        EXPECT_EQ(to.arrived[origin.id()][0].attachment.size(), block->size());
    }
    block.reset();
    for (const std::size_t reader : {1U, 2U}) {
        EXPECT_EQ(origin.transport->make_shared_block(1), nullptr);
        ends[reader].arrived.clear();
    }
    EXPECT_NE(origin.transport->make_shared_block(1), nullptr);
}

TEST_F(Shm, ReceiversThatHoldThePoolDoNotStopAnother) {
    LinkEnd& from = add();
    for (std::uint32_t stalled = 0; stalled < PoolView::kRecordSlots / Pool::kMostForOneReceiver;
         ++stalled) {
        Link& link = from.connect(add());
        Sealer sealer = from.sealer_for_another_peer();
        for (Bytes room; !(room = link.reserve(record_size(0, 40 * kKiB))).empty();)
            link.commit(sealer.seal(RecordKind::bulk, {}, Buffer(40 * kKiB)).write_to(room));
        EXPECT_EQ(sealer.next_sequence(), Pool::kMostForOneReceiver);
    }
    LinkEnd& to = add();
    Link& link = from.connect(to);
    for (int i = 0; i < 50; ++i, to.poll())
        ASSERT_TRUE(from.try_send(link, 40 * kKiB));
    EXPECT_TRUE(to.has_all_of(from));
}

TEST_F(Shm, WorksUnderALowLimitOnFileSizesOrSaysWhyNot) {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    auto limit_to = [&](rlim_t size) {
        const rlimit limit{size, before.rlim_max};
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    };
    limit_to(100 * kKiB);
    const auto refusal = fails_with({"ulimit -f"}, [&] { add(); });
    limit_to(850 * kKiB);
    LinkEnd& from = add();
    limit_to(before.rlim_cur);
    EXPECT_TRUE(refusal);
    LinkEnd& to = add();
    EXPECT_TRUE(from.try_send(from.connect(to), 40 * kKiB) && to.poll() && to.has_all_of(from));
    EXPECT_EQ(from.transport->make_shared_block(1), nullptr);
}

// The child only holds a copy of a segment, and stands for its process. The survivor has more of
// its records to read than one poll takes.
TEST_F(Shm, ReportsAProcessThatHasEndedAfterItsLastRecords) {
    LinkEnd& survivor = add();
    LinkEnd& other = add();
    const pid_t child = fork();
    if (child == 0)
        for (;;)
            pause();
    Buffer address = other.transport->address();
    Writer(address).put(static_cast<std::uint32_t>(child));
    Link& link = survivor.transport->connect(other.identity.card(), address);
    for (int polls = 0; polls < 20000; ++polls)
        survivor.poll();
    EXPECT_TRUE(survivor.lost.empty() && survivor.try_send(link, 10));

    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    for (Link& back = other.connect(survivor); other.try_send(back, 10);) {
    }
    ASSERT_TRUE(poll_until({&survivor}, [&] { return !survivor.lost.empty(); }));
    EXPECT_EQ(survivor.lost[other.id()], "its process has ended");
    EXPECT_TRUE(survivor.has_all_of(other));
}

} // namespace
} // namespace mpisecure
