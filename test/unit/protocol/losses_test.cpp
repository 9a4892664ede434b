// Lost records, dead links, and peers that are only slow.
#include "simulated_job.h"

namespace mpisecure {
namespace {

class Faults : public testing::Test {
  protected:
    Network network{1};
    Job job{2, default_settings()};
};

TEST_F(Faults, TheRecordAfterALostOneEndsTheJob) {
    network.drops = [dropped = 0](const Buffer& /*record*/) mutable { return dropped++ == 0; };
    job[0].send(1, 0, noise(8, 1));
    job.settle();
    job[0].send(1, 0, noise(8, 2));
    EXPECT_TRUE(fails_with({"authentication", "from rank 0 to rank 1"}, [this] { job.settle(); }));
}

TEST_F(Faults, APeerThatComputesIsNeverGivenUpAndIsNotFlooded) {
    const Transfer& send = job[0].send(1, 0, noise(kMiB, 1));
    for (int round = 0; round < 1000; ++round)
        job[0].engine.progress();
    EXPECT_LT(network.bytes_under_way, 200U);
    const Transfer& receive = job[1].receive(0, 0, kMiB);
    job.settle();
    EXPECT_TRUE(send.done && receive.bytes == send.bytes);
}

TEST_F(Faults, ADeadLinkNamesItsPeer) {
    job[0].send(1, 0, {});
    network.cut = true;
    EXPECT_TRUE(fails_with({"lost contact with rank 1", "it was cut"},
                           [this] { job[0].engine.progress(); }));
}

TEST_F(Faults, APeerMayGoOnlyWhileItsLastFrameIsASuspend) {
    job[0].send(1, 0, {});
    job[1].send(0, 0, {});
    job.settle();
    for (const std::size_t rank : {0U, 1U})
        while (!job[rank].engine.try_suspend())
            job[rank].engine.progress();
    job[1].send(0, 0, {});
    job.settle();
    network.cut = true;
    EXPECT_TRUE(fails_with({"lost contact with rank 1"}, [this] { job[0].engine.progress(); }));
    job[1].engine.progress();
    EXPECT_TRUE(job[1].engine.peer(0).connection.has_ended());
}

TEST_F(Faults, AnotherJobMayDieOnlyOnceItIsDisconnected) {
    Job other(2, default_settings(), "other");
    job[1].disconnected = true;
    for (const std::size_t rank : {0U, 1U})
        job[rank].send(job[rank].meet(other[0]), 0, {});
    settle({&job, &other});
    network.cut = true;
    EXPECT_TRUE(fails_with({"rank 0 of a connected job"}, [this] { job[0].engine.progress(); }));
    job[1].engine.progress();
    EXPECT_TRUE(job[1].meet(other[0]).connection.has_ended());
}

} // namespace
} // namespace mpisecure
