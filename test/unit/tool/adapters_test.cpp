#include "support.h"
#include "tool/adapter_warnings.h"

namespace mpisecure {
namespace {

std::vector<std::string> warnings(const char* state, const char* transport, std::uint64_t locked) {
    return adapter_warnings({{"mlx5_0", 1, state, "InfiniBand", 100, 4096}}, {transport}, locked);
}

TEST(Adapters, AnActiveOneThatJobsDoNotUseIsWarnedOf) {
    EXPECT_TRUE(warnings("active", "rc_verbs/mlx5_0:1", kGiB).empty());
    EXPECT_TRUE(warnings("down", "tcp/eth0", kGiB).empty());
    EXPECT_NE(warnings("active", "rc_verbs/mlx5_0:2", kGiB).at(0).find("mlx5_0:1"),
              std::string::npos);
}

TEST(Adapters, ALowLockedMemoryLimitMattersOnlyWithOne) {
    EXPECT_NE(warnings("active", "ud_verbs/mlx5_0:1", 64 * kKiB).at(0).find("64K"),
              std::string::npos);
    EXPECT_TRUE(adapter_warnings({}, {"tcp/eth0"}, 64 * kKiB).empty());
}

} // namespace
} // namespace mpisecure
