// A peer that misuses its adapter. Both ends are in this process, so the test can post its own
// requests on their queue pairs.
#include "link/rdma/connected/uct_domain.h"
#include "link/rdma/datagram/verbs_device.h"
#include "rdma_support.h"

#include <dlfcn.h>

namespace {

std::vector<ibv_qp*> started_queue_pairs;
int (*drivers_poll)(ibv_cq*, int, ibv_wc*) = nullptr;
int (*drivers_post)(ibv_qp*, ibv_send_wr*, ibv_send_wr**) = nullptr;

} // namespace

extern "C" int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    if (attr->qp_state == IBV_QPS_RTS)
        started_queue_pairs.push_back(qp);
    // The first is a port's own, whose context nothing has changed.
    drivers_poll = drivers_poll != nullptr ? drivers_poll : qp->context->ops.poll_cq;
    drivers_post = drivers_post != nullptr ? drivers_post : qp->context->ops.post_send;
    return reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, "ibv_modify_qp"))(qp, attr,
                                                                                         attr_mask);
}

namespace mpisecure {
namespace {

using rdma::owned;
using rdma::VerbsOwned;

class Intruder : public testing::TestWithParam<std::string_view> {
  protected:
    void SetUp() override {
        // The victim answers the offer, and so its end is the first to be connected.
        ASSERT_TRUE(intruder.try_send(link, 8));
        ASSERT_TRUE(poll_until({&intruder, &victim},
                               [this] { return link.name().starts_with("rc_") && link.drain(); }));
        ASSERT_GE(started_queue_pairs.size(), 4U);
        own = started_queue_pairs.back();
        victims = started_queue_pairs.end()[-2];
        victims_datagrams = started_queue_pairs.end()[-3];
        ASSERT_TRUE(own->qp_type == IBV_QPT_RC && victims_datagrams->qp_type == IBV_QPT_UD);
    }

    static VerbsOwned<ibv_mr> registered(ibv_pd* domain, Buffer& bytes) {
        return owned(
            ibv_reg_mr(domain, bytes.data(), bytes.size(),
                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE),
            ibv_dereg_mr, "register");
    }

    // Of the first `size` bytes.
    ibv_wc_status post(ibv_qp* queue_pair, ibv_send_wr request, Buffer& bytes, std::size_t size) {
        constexpr std::uint64_t kOurs = UINT64_MAX;
        const auto memory = registered(queue_pair->pd, bytes);
        ibv_sge entry{reinterpret_cast<std::uintptr_t>(bytes.data()),
                      static_cast<std::uint32_t>(size), memory->lkey};
        request.wr_id = kOurs;
        request.sg_list = &entry;
        request.num_sge = size != 0 ? 1 : 0;
        request.send_flags = IBV_SEND_SIGNALED;
        ibv_send_wr* refused = nullptr;
        ibv_wc completion{};
        EXPECT_EQ(ibv_post_send(queue_pair, &request, &refused), 0);
        EXPECT_TRUE(poll_until({&victim}, [&] {
            return drivers_poll(queue_pair->send_cq, 1, &completion) == 1 &&
                   completion.wr_id == kOurs;
        }));
        return completion.status;
    }

    // The victim's memory is registered for remote access on purpose, and the intruder has its key.
    // So only the queue pair stands in the way. True if any byte has crossed.
    bool gets_through(ibv_wr_opcode opcode) {
        Buffer secret(64, 's');
        Buffer bytes(64, 'i');
        const auto target = registered(victims->pd, secret);
        ibv_send_wr request{};
        request.opcode = opcode;
        request.wr.rdma = {reinterpret_cast<std::uintptr_t>(secret.data()), target->rkey};
        const bool is_done = post(own, request, bytes, bytes.size()) == IBV_WC_SUCCESS;
        EXPECT_EQ(is_done, secret[0] == bytes[0]);
        return is_done;
    }

    ibv_wc_status send(Buffer bytes, std::size_t size) {
        ibv_send_wr request{};
        request.opcode = IBV_WR_SEND;
        return post(own, request, bytes, size);
    }

    void expect_rejected(std::uint64_t count) {
        EXPECT_TRUE(poll_until(
            {&victim}, [&] { return victim.transport->rdma_counters().rejected >= count; }));
    }

    void expect_link_to_go_on() {
        for (const std::size_t size : {8U, 50000U})
            ASSERT_TRUE(
                poll_until({&intruder, &victim}, [&] { return intruder.try_send(link, size); }));
        ASSERT_TRUE(poll_until({&intruder, &victim}, [this] { return link.drain(); }));
        EXPECT_TRUE(victim.has_all_of(intruder));
    }

    LinkEnd intruder{make_rdma_transport("rc_verbs", 1), 0};
    LinkEnd victim{make_rdma_transport("rc_verbs", 1), 1};
    Link& link = intruder.connect(victim);
    ibv_qp* own = nullptr;
    ibv_qp* victims = nullptr;
    ibv_qp* victims_datagrams = nullptr;
};

TEST_P(Intruder, CannotWrite) {
    EXPECT_FALSE(gets_through(IBV_WR_RDMA_WRITE));
    expect_link_to_go_on();
}

TEST_P(Intruder, CannotRead) {
    EXPECT_FALSE(gets_through(IBV_WR_RDMA_READ));
    expect_link_to_go_on();
}

TEST_P(Intruder, CouldDoBothWithTheAccessThatUcxAsksFor) {
    ibv_qp_attr attributes{};
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    ASSERT_EQ(ibv_modify_qp(victims, &attributes, IBV_QP_ACCESS_FLAGS), 0);
    EXPECT_TRUE(gets_through(IBV_WR_RDMA_WRITE));
    EXPECT_TRUE(gets_through(IBV_WR_RDMA_READ));
}

// The first byte is UCT's: a handler's id below its three bits of flow control.
TEST_P(Intruder, HasItsGarbageCountedAndDropped) {
    std::uint64_t count = 0;
    for (unsigned first = 0; first < 0xe0; first += first < 3 ? 1 : 13, ++count) {
        Buffer bytes = noise(200, first);
        bytes[0] = static_cast<Byte>(first);
        ASSERT_EQ(send(bytes, 1 + first % 50), IBV_WC_SUCCESS);
    }
    for (const std::size_t size : {1U, 8U, 9U, 10U, 16000U})
        ASSERT_EQ(send(Buffer(16000), size), IBV_WC_SUCCESS) << size;
    expect_rejected(count + 5);
    send(Buffer(1), 0); // which some adapters refuse
    expect_link_to_go_on();
}

TEST_P(Intruder, EndsOnlyTheConnectionBySendingTooMuch) {
    EXPECT_NE(send(Buffer(64 * kKiB), 64 * kKiB), IBV_WC_SUCCESS);
    expect_link_to_go_on();
    EXPECT_NE(intruder.changes.back().find("ud_verbs"), std::string::npos);
}

TEST_P(Intruder, CanDamageARecordOnlySoThatItsTagFails) {
    own->context->ops.post_send = [](ibv_qp* queue_pair, ibv_send_wr* request, ibv_send_wr** bad) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        *reinterpret_cast<Byte*>(request->sg_list[request->num_sge - 1].addr) ^= 1;
        return drivers_post(queue_pair, request, bad);
    };
    ASSERT_TRUE(intruder.try_send(link, 5000));
    own->context->ops.post_send = drivers_post;
    ASSERT_TRUE(poll_until({&intruder, &victim}, [this] { return link.drain(); }));
    EXPECT_TRUE(fails_with({"tag is wrong"}, [this] { victim.has_all_of(intruder); }));
}

TEST_P(Intruder, HasItsDatagramsCountedAndDropped) {
    const rdma::VerbsDevice device(active_rdma_ports().at(0).name,
                                   rdma::FabricSettings(UcxSettings::installed()));
    const auto queue = owned(ibv_create_cq(device.context(), 4, nullptr, nullptr, 0),
                             ibv_destroy_cq, "make a queue");
    ibv_qp_init_attr made{};
    ibv_qp_attr victims_own{};
    ASSERT_EQ(ibv_query_qp(victims_datagrams, &victims_own, IBV_QP_QKEY, &made), 0);
    made = {nullptr, queue.get(), queue.get(), nullptr, {1, 1, 1, 1, 0}, IBV_QPT_UD, 0};
    const auto stranger = owned(ibv_create_qp(device.domain(), &made), ibv_destroy_qp, "make one");
    device.make_ready(stranger.get(), victims_own.qkey);
    const auto way = owned(device.make_handle(device.address()), ibv_destroy_ah, "find the way");
    ibv_send_wr request{};
    request.opcode = IBV_WR_SEND;
    request.wr.ud = {way.get(), victims_datagrams->qp_num, victims_own.qkey};
    Buffer bytes = noise(device.mtu(), 1);
    for (const std::size_t size : std::to_array<std::size_t>({1, 23, 24, 25, 33, device.mtu()}))
        ASSERT_EQ(post(stranger.get(), request, bytes, size), IBV_WC_SUCCESS);
    expect_rejected(6);
    expect_link_to_go_on();
}

TEST_P(Intruder, GainsNothingIfTheAdapterStopsADatagramQueuePair) {
    ibv_qp_attr attributes{};
    attributes.qp_state = IBV_QPS_ERR;
    ASSERT_EQ(ibv_modify_qp(victims_datagrams, &attributes, IBV_QP_STATE), 0);
    expect_link_to_go_on();
    EXPECT_EQ(victims_datagrams->state, IBV_QPS_RTS);
}

// No test has such an adapter, but its settings can be read with any.
TEST_P(Intruder, FindsTheUnsafeFeaturesOfNvidiasAdaptersOff) {
    const rdma::UctLibrary& uct = rdma::UctLibrary::get();
    const rdma::UctDomain domain(rdma::UctDomain::all(true).at(0));
    uct_iface_config_t* config = nullptr;
    ASSERT_EQ(uct.uct_md_iface_config_read(domain.get(), "rc_mlx5", nullptr, nullptr, &config),
              UCS_OK);
    EXPECT_NO_THROW(rdma::configure_connections(config, "rc_mlx5", UcxSettings({})));
    EXPECT_FALSE(rdma::override_setting(config, {"RC_MLX5_", "RC_", ""}, "NO_SUCH_THING", "n"));
    uct.uct_config_release(config);
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Intruder);
INSTANTIATE_TEST_SUITE_P(Adapter, Intruder, with_adapter({"rc_verbs"}));

} // namespace
} // namespace mpisecure
