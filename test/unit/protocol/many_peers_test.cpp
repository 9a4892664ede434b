// One real engine in a very large job, whose other ranks are only cards.
#include "simulated_fabric.h"
#include "simulated_job.h"

#include <malloc.h>

namespace mpisecure {
namespace {

std::size_t heap_in_use() {
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

bool heap_is_counted() {
    const std::size_t before = heap_in_use();
    const auto control = std::make_unique<Buffer>(kMiB, 1);
    return heap_in_use() >= before + control->size();
}

class ManyPeers : public testing::TestWithParam<std::uint32_t> {};

TEST_P(ManyPeers, CostAPointerEachAndUnderAKibibyteOnceContacted) {
    if (!heap_is_counted())
        GTEST_SKIP() << "this allocator keeps no count";
    const std::size_t empty = heap_in_use();
    Network network(1);
    network.drops = [](const Buffer& /*record*/) { return true; };
    Job job(1, default_settings());
    const std::size_t alone = heap_in_use() - empty;
    Process process(job, default_settings(), credentials_of(1), {"job", 0, GetParam()});
    const Card& own = process.engine.card();
    job.issue_card = [&](std::uint32_t rank) {
        // As long as the address on a host with several adapters.
        return copy_of(Card::issue(secret_of(1),
                                   {kChaCha, {own.id().world, rank}, GetParam(), own.public_key()},
                                   Buffer(1000))
                           .encoded());
    };
    const std::size_t started = heap_in_use();
    const double untouched = static_cast<double>(started - empty - 2 * alone) / GetParam();
    EXPECT_EQ(job.cards_fetched, 0U);

    constexpr std::uint32_t kContacted = 16383;
    for (std::uint32_t index = 1; index <= kContacted; ++index)
        ASSERT_TRUE(
            process.engine.try_send(process.engine.peer(index * (GetParam() / (kContacted + 1))),
                                    {}, {}, MPISECURE_UNTIL_WAIT) == MPISECURE_SENT);
    // Keys are not on the heap.
    const std::size_t contacted = (heap_in_use() - started) / kContacted + 2 * sizeof(Secret::Slot);
    std::cout << "bytes for a peer among " << GetParam() << ": " << untouched
              << " if never contacted, and " << contacted << " more if contacted\n";
    EXPECT_LE(untouched, 64);
    EXPECT_LE(contacted, kKiB);
    EXPECT_EQ(job.cards_fetched, kContacted);
}

INSTANTIATE_TEST_SUITE_P(Scale, ManyPeers, testing::Values(16384, 1000000));

// The heap that a transport holds after a record to each of that many peers has been acknowledged.
std::size_t heap_of_rdma_transport(std::uint32_t contacted) {
    constexpr std::uint32_t kRanks = 100000;
    Fabric fabric(1);
    const auto own =
        fabric.make_sender(0, {.most_connections = 4, .connects_at_once = true}, kRanks);
    for (std::uint32_t rank = 1; rank <= contacted; ++rank) {
        const auto peer = fabric.make_sender(rank, {.most_connections = 4}, rank + 1);
        Link& link = own->connect(*peer);
        EXPECT_TRUE(BareEnd::try_send(link, 100));
        for (int step = 0; step < 100; ++step) {
            own->poll();
            peer->poll();
            fabric.pass(std::chrono::microseconds(50));
        }
        EXPECT_TRUE(link.drain());
    }
    EXPECT_EQ(own->transport->rdma_counters().connections.peak, 4U);
    const std::size_t with_transport = heap_in_use();
    own->transport.reset();
    return with_transport - heap_in_use();
}

TEST(ManyPeersOverRdma, CostUnderAKibibyteEachAndNoMoreConnectionsThanTheBound) {
    if (!heap_is_counted())
        GTEST_SKIP() << "this allocator keeps no count";
    // Keys are not on the heap.
    const std::size_t link =
        (heap_of_rdma_transport(1100) - heap_of_rdma_transport(100)) / 1000 + sizeof(Secret::Slot);
    const std::size_t peer = sizeof(Peer) + 3 * sizeof(void*) + 2 * sizeof(Secret::Slot);
    std::cout << "bytes for a contacted peer: " << peer << ", and " << link << " for its link\n";
    EXPECT_LE(peer + link, kKiB);
}

TEST(DroppedCard, IsFetchedAgainAndMustBeTheSame) {
    Network network(1);
    Job job(3, default_settings());
    const Job rerun(3, default_settings());
    for (const std::uint32_t rank : {1U, 2U})
        job[0].send(rank, 0, {});
    EXPECT_TRUE(copy_of(job[0].engine.card_of(job[0].engine.peer(1)).encoded()) == job.cards[1]);
    EXPECT_EQ(job.cards_fetched, 3U);
    job.cards[2] = rerun.cards[2];
    EXPECT_TRUE(fails_with({"authentication", "another card"}, [&] {
        copy_of(job[0].engine.card_of(job[0].engine.peer(2)).encoded());
    }));
}

} // namespace
} // namespace mpisecure
