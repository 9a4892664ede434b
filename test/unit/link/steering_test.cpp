// Which links UCX_TLS, UCX_NET_DEVICES and the cards allow.
#include "base/loaded_library.h"
#include "link/steering.h"
#include "link/transport_set.h"
#include "link_ends.h"

#include <ucs/debug/log_def.h>

namespace mpisecure {
namespace {

TEST(Steering, ReadsUcxTlsAsUcxDoes) {
    struct Case {
        const char* list;
        bool shared_memory;
        bool tcp;
        bool connections;
        bool connectionless;
    };
    for (const Case& each : std::to_array<Case>({
             {"", true, true, true, true},
             {"all", true, true, true, true},
             {"tcp,self", false, true, false, false},
             {"sm,self", true, false, false, false},
             {"self, posix", true, false, false, false},
             {"\\sysv,cma", true, false, false, false},
             {"cma,tcp", false, true, false, false},
             {"rc,sm,self,cuda_copy", true, false, true, false},
             {"\\rc_verbs,ud:aux,tcp", false, true, true, false},
             {"dc_x", false, false, false, true},
             {"ud_v,mm", true, false, false, true},
             {"ib", false, false, true, true},
             {"^tcp", true, false, true, true},
             {"^sm,rc", false, true, false, true},
             {"^posix,rc_x", true, true, true, true},
             {"^posix,sysv,ib", false, true, false, false},
         })) {
        const Steering steering(each.list, "");
        EXPECT_EQ(steering.allows_shared_memory(), each.shared_memory) << each.list;
        EXPECT_EQ(steering.allows_tcp(), each.tcp) << each.list;
        EXPECT_EQ(steering.allows_connections(), each.connections) << each.list;
        EXPECT_EQ(steering.allows_connectionless(), each.connectionless) << each.list;
    }
}

class Choice : public testing::Test {
  protected:
    Choice() { setenv("UCX_NET_DEVICES", "lo", 1); }
    ~Choice() override { unsetenv("UCX_TLS"); }

    std::unique_ptr<TransportSet> make(const char* transports) {
        setenv("UCX_TLS", transports, 1);
        return std::make_unique<TransportSet>(settings, Placement{"job", 0, 2, 1});
    }

    Settings settings = read_settings([](const SettingDefinition& /*any*/) { return nullptr; });
};

TEST_F(Choice, IsSharedMemoryThenTcpAndOtherwiseAClearError) {
    const auto any = make("all");
    EXPECT_EQ(any->kind_for(make("all")->address()), TransportSet::shm);
    EXPECT_EQ(any->kind_for(make("tcp,self")->address()), TransportSet::tcp);
    EXPECT_FALSE(any->has(TransportSet::rdma));
    LinkEnd local(make("sm,self"), 0);
    const LinkEnd remote(make("tcp,self"), 1);
    EXPECT_TRUE(
        fails_with({"no link in common", "shm/memory", "UCX_TLS"}, [&] { local.connect(remote); }));
}

TEST_F(Choice, IsUcxForEverythingOnlyWhenAskedFor) {
    settings.only_ucx = true;
    const auto set = make("tcp,self");
    EXPECT_EQ(set->kind_for(make("tcp,self")->address()), TransportSet::rdma);
    EXPECT_FALSE(set->has(TransportSet::shm) || set->has(TransportSet::tcp));
}

// Only rc_mlx5 logs this, and no test has its adapter.
TEST_F(Choice, UcxsAbortForARefusedPacketBecomesAnError) {
    struct Logger final : LinkListener {
        void record_arrived(const IncomingRecord& /*record*/) override {
            const LoadedLibrary library("libuct.so.0", "");
            ucs_log_component_config_t component{};
            MPISECURE_FIND(library, ucs_log_dispatch)
            ("", 0, "uct_ib_mlx5_completion_with_err", UCS_LOG_LEVEL_FATAL, &component, "length");
        }
        void link_failed(ProcessId /*peer*/, const std::string& /*cause*/) override {}
        void stream_damaged(ProcessId /*peer*/, const char* /*reason*/) override {}
    } logger;
    settings.only_ucx = true;
    LinkEnd from(make("posix"), 0);
    const LinkEnd to(make("posix"), 1);
    ASSERT_TRUE(from.try_send(from.connect(to), 8));
    EXPECT_TRUE(fails_with({"the adapter has refused a packet"}, [&] {
        poll_until({&from}, [&] { return to.transport->poll(logger) && false; });
    }));
}

TEST_F(Choice, TakesInterfacesAndPortsFromOurSettingsBeforeUcxs) {
    setenv("UCX_NET_DEVICES", "mlx5_0:1,eth0", 1);
    setenv("UCX_TCP_PORT_RANGE", "4000-4010", 1);
    EXPECT_EQ(tcp_options(settings).interfaces, (std::vector<std::string>{"mlx5_0:1", "eth0"}));
    EXPECT_EQ(tcp_options(settings).ports.second, 4010);
    settings.tcp_interfaces = "^docker0";
    settings.tcp_ports = {5000, 5001};
    EXPECT_EQ(tcp_options(settings).interfaces, (std::vector<std::string>{"^", "docker0"}));
    EXPECT_EQ(tcp_options(settings).ports.second, 5001);
    unsetenv("UCX_TCP_PORT_RANGE");
}

} // namespace
} // namespace mpisecure
