// Which port a rank takes on the adapters that sites have, and its place on the fabric.
#include "base/text.h"
#include "link/rdma/datagram/fabric_settings.h"
#include "link/rdma/rdma_address.h"
#include "support.h"

#include <fstream>

namespace mpisecure {
namespace {

using rdma::FabricSettings, rdma::Gid, rdma::PortAddress, rdma::RdmaAddress;

// Two sockets of two CPUs. Each has two InfiniBand adapters; the first also has a slow RoCE port,
// and the second one that is down.
class Ports : public testing::Test {
  protected:
    void SetUp() override {
        ASSERT_NE(mkdtemp(sysfs.data()), nullptr);
        for (const int cpu : {0, 1, 2, 3})
            write(concat("devices/system/node/node", cpu / 2, "/cpu", cpu, "/online"), "1");
        write("devices/system/node/node0/distance", "10 21");
        write("devices/system/node/node1/distance", "21 10");
        write("devices/system/node/node0/cpulist", "0-1");
        add("bnxt_re0", 0, "4: ACTIVE", "Ethernet", "25 Gb/sec (1X EDR)");
        for (const int number : {0, 1, 2, 3})
            add(concat("mlx5_", number), number / 2, "4: ACTIVE", "InfiniBand",
                "200 Gb/sec (4X HDR)");
        add("mlx5_4", 1, "1: DOWN", "InfiniBand", "10 Gb/sec (4X SDR)");
    }
    void TearDown() override { std::filesystem::remove_all(sysfs); }

    void write(const std::string& name, std::string_view text) const {
        const std::filesystem::path file = concat(sysfs, "/", name);
        create_directories(file.parent_path());
        std::ofstream(file) << text << '\n';
    }

    void add(const std::string& name, int node, const char* state, const char* layer,
             const char* rate) const {
        const std::string device = "class/infiniband/" + name;
        write(device + "/device/numa_node", concat(node));
        write(device + "/ports/1/state", state);
        write(device + "/ports/1/link_layer", layer);
        write(device + "/ports/1/rate", rate);
    }

    [[nodiscard]] std::vector<RdmaPort> seen_from(std::initializer_list<unsigned> cpus) const {
        cpu_set_t set{};
        for (const unsigned cpu : cpus)
            CPU_SET(cpu, &set);
        return active_rdma_ports(sysfs, set);
    }

    // The last digit of the adapter that each of those ranks takes.
    [[nodiscard]] std::string taken(std::initializer_list<unsigned> cpus,
                                    std::initializer_list<std::size_t> ranks) const {
        const std::vector<RdmaPort> ports = seen_from(cpus);
        std::string digits;
        for (const std::size_t rank : ranks)
            digits += ports.at(routes_between(ports, rank, ports).at(0).own).name.at(5);
        return digits;
    }

    std::string sysfs = testing::TempDir() + "sysfs.XXXXXX";
};

TEST_F(Ports, AreSharedOutAmongTheNearestOfTheFastest) {
    EXPECT_EQ(seen_from({0}).size(), 5U);
    EXPECT_EQ(taken({0}, {0, 1, 2, 3}), "0110");
    EXPECT_EQ(taken({3}, {4, 5, 6, 7}), "2332");
    EXPECT_EQ(taken({0, 1}, {0, 2, 4, 6}), "0101"); // ranks alternate between the sockets
    EXPECT_EQ(taken({2, 3}, {1, 3, 5, 7}), "3232");
    EXPECT_EQ(taken({0, 1, 2, 3}, {0, 1, 2, 3, 4}), "01230");
}

TEST_F(Ports, AreEquallyNearWhereTheKernelKnowsNoNodes) {
    std::filesystem::remove_all(sysfs + "/devices");
    EXPECT_EQ(taken({0}, {0, 1, 2, 3}), "0123");
}

TEST_F(Ports, PairByNameThenByPlaceAndNeverAcrossLinkLayers) {
    const std::vector<RdmaPort> ours = seen_from({2});
    auto first = [&](const std::vector<RdmaPort>& theirs) {
        const Route route = routes_between(ours, 1, theirs).at(0);
        return concat(ours[route.own].name, " ", theirs[route.theirs].name);
    };
    EXPECT_EQ(first(ours), "mlx5_3:1 mlx5_3:1");
    EXPECT_EQ(first({{"mlx5_1:1", true, 200}}), "mlx5_1:1 mlx5_1:1");
    EXPECT_EQ(first({{"bnxt_re0:1", false, 25}, {"ibp3s0:1", true, 200}}), "mlx5_0:1 ibp3s0:1");
    EXPECT_EQ(first({{"mlx5_3:1", false, 100}}), "bnxt_re0:1 mlx5_3:1");
    EXPECT_TRUE(routes_between({{"mlx5_0:1", true, 200}}, 0, {{"mlx5_0:1", false, 200}}).empty());
}

TEST(RdmaAddressFormat, SurvivesTheWireAndRefusesWhatIsCutShort) {
    const Buffer encoded =
        RdmaAddress{noise(9, 1), {{"mlx5_0:1", true, 400}}, {{4096, noise(30, 2)}}}.encode();
    const RdmaAddress address = RdmaAddress::decode(encoded);
    EXPECT_EQ(address.encode(), encoded);
    EXPECT_EQ(address.ports.at(0).gigabits_per_second, 400);
    EXPECT_EQ(address.endpoints.at(0).address, noise(30, 2));
    EXPECT_TRUE(fails_with({"cut short"}, [&] {
        RdmaAddress::decode(ConstBytes(encoded).first(encoded.size() - 1));
    }));
}

class SiteSettings : public Ports {
  protected:
    FabricSettings from(std::initializer_list<std::string_view> texts) const {
        std::vector<std::string> files = {sysfs + "/absent"};
        for (const std::string_view text : texts) {
            write(concat(files.size()), text);
            files.push_back(concat(sysfs, "/", files.size()));
        }
        return FabricSettings(UcxSettings(files));
    }

    static Gid gid(Gid::Kind kind, std::string_view hex) {
        Gid made{.kind = kind};
        std::ranges::copy(from_hex(hex), made.bytes.begin());
        return made;
    }

    static constexpr const char* kLinkLocal = "fe800000000000000000000000000001";
    static constexpr const char* kIpv4 = "00000000000000000000ffffc0000201";
};

TEST_F(SiteSettings, ComeFromTheEnvironmentAndThenTheLastFile) {
    EXPECT_EQ(from({}).service_level, 0U);
    EXPECT_EQ(from({"UCX_IB_SL=3\nUCX_IB_PKEY=0x12", "UCX_IB_SL=4"}).service_level, 4U);
    EXPECT_EQ(from({"UCX_IB_SL=3\nUCX_IB_PKEY=0x12", "UCX_IB_SL=4"}).partition, 0x12U);
    EXPECT_EQ(from({"UCX_UD_VERBS_SL=5\nUCX_IB_SL=3\nUCX_RC_SL=7"}).service_level, 5U);
    setenv("UCX_IB_SL", "6", 1);
    EXPECT_EQ(from({"UCX_IB_SL=3"}).service_level, 6U);
    unsetenv("UCX_IB_SL");
}

TEST_F(SiteSettings, ReadAsPeopleSaveThem) {
    const FabricSettings read =
        from({"\xEF\xBB\xBFUCX_IB_GID_INDEX = 3 ; RoCE v2\r\n# UCX_IB_SL=1\r\n\r\n[Grace]\r\nCPU "
              "model=Grace\r\nUCX_IB_SL=2\r\n[All]\r\n\tUCX_IB_TRAFFIC_CLASS: 41\r\n"
              "UCX_IB_PKEY=AUTO\r\nUCX_IB_IS_GLOBAL=y"});
    EXPECT_EQ(read.gid_index, 3U);
    EXPECT_EQ(read.service_level, 0U);
    EXPECT_EQ(read.traffic_class, 41U);
    EXPECT_TRUE(read.is_global && !read.partition);
    EXPECT_TRUE(fails_with({"UCX_IB_SL", "\"16\"", "0 to 15"}, [this] { from({"UCX_IB_SL=16"}); }));
    EXPECT_TRUE(fails_with({"UCX_UD_PKEY", "\"red\""}, [this] { from({"UCX_UD_PKEY=red"}); }));
}

TEST_F(SiteSettings, ChooseRoceV2OverIpv4UnlessAnIndexIsGiven) {
    using Kind = Gid::Kind;
    const std::array table = {gid(Kind::roce_v1, kLinkLocal), gid(Kind::roce_v2, kLinkLocal),
                              gid(Kind::roce_v1, kIpv4),      gid(Kind::roce_v2, kIpv4),
                              gid(Kind::roce_v2, kIpv4),      Gid()};
    EXPECT_EQ(choose_gid(table, from({})), 3U);
    EXPECT_EQ(choose_gid(std::span(table).first(3), from({})), 1U);
    EXPECT_EQ(choose_gid(table, from({"UCX_IB_GID_INDEX=2"})), 2U);
    for (const char* text : {"UCX_IB_GID_INDEX=5", "UCX_IB_GID_INDEX=6"})
        EXPECT_TRUE(fails_with({"UCX_IB_GID_INDEX"}, [&] { choose_gid(table, from({text})); }));
    EXPECT_EQ(traffic_class_for(table[3], from({})), 106U);
    EXPECT_EQ(traffic_class_for(table[0], from({})), 0U);
    EXPECT_EQ(traffic_class_for(table[3], from({"UCX_IB_TRAFFIC_CLASS=0"})), 0U);
}

TEST_F(SiteSettings, ChooseFullMembershipOfTheNamedPartitionAndNeverAnother) {
    const std::array<std::uint16_t, 5> table = {0, 0x7fff, 0x0012, 0x8034, 0x8012};
    EXPECT_EQ(rdma::choose_pkey(table, from({})), 3U);
    EXPECT_EQ(rdma::choose_pkey(table, from({"UCX_IB_PKEY=0x12"})), 4U);
    EXPECT_EQ(rdma::choose_pkey(table, from({"UCX_IB_PKEY=0x7fff"})), 1U);
    EXPECT_TRUE(
        fails_with({"UCX_IB_PKEY"}, [&] { rdma::choose_pkey(table, from({"UCX_IB_PKEY=0x56"})); }));
}

TEST_F(SiteSettings, DecideWhichPortsReachEachOther) {
    const PortAddress own{gid(Gid::Kind::infiniband, kLinkLocal), 1, 0x0012, 7, 8};
    auto reaches = [&](const char* text, auto change) {
        PortAddress other = PortAddress::decode(own.encode()).value();
        other.pkey = 0x8012;
        change(other);
        return own.reaches(other, from({text}));
    };
    EXPECT_TRUE(reaches("", [](PortAddress& other) { other.lid = 2; }));
    EXPECT_FALSE(reaches("", [](PortAddress& other) { other.pkey = 0x0012; }));
    EXPECT_FALSE(reaches("", [](PortAddress& other) { other.pkey = 0x8034; }));
    EXPECT_FALSE(reaches("", [](PortAddress& other) { other.gid.kind = Gid::Kind::roce_v2; }));
    EXPECT_FALSE(reaches("", [](PortAddress& other) { other.gid.bytes[7] = 1; }));
    EXPECT_TRUE(reaches("UCX_IB_IS_GLOBAL=y", [](PortAddress& other) { other.gid.bytes[7] = 1; }));
}

} // namespace
} // namespace mpisecure
