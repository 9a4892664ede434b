#include "settings/settings.h"
#include "support.h"

namespace mpisecure {
namespace {

Settings with(const std::string& name, const char* value) {
    return read_settings([&](const SettingDefinition& definition) {
        return definition.name == "MPIR_CVAR_CH4_SECURE_" + name ? value : nullptr;
    });
}

TEST(Settings, BlankMeansTheDefault) {
    EXPECT_EQ(with("EAGER_LIMIT", nullptr).eager_limit, 16 * kKiB);
    EXPECT_EQ(with("EAGER_LIMIT", " ").eager_limit, 16 * kKiB);
}

TEST(Settings, IgnoreCaseAndSurroundingSpace) {
    EXPECT_EQ(with("PROVIDER", " \tOpenSSL\r\n").provider, "openssl");
    EXPECT_EQ(with("RECORD_SIZE", " AUTO ").record_size, 0U);
    EXPECT_TRUE(with("VERBOSE", " True").verbose);
    EXPECT_FALSE(with("VERBOSE", "OFF ").verbose);
}

TEST(Settings, SizesTakeKMAndG) {
    for (const char* text : {"2147483648", "2097152k", "2048M", " 2g ", "2 GB", "2GiB"})
        EXPECT_EQ(with("UNEXPECTED_MEMORY", text).unexpected_memory, 2 * kGiB) << text;
}

TEST(Settings, LimitsAreInclusive) {
    EXPECT_THROW(with("RECORD_SIZE", "1023"), Error);
    EXPECT_EQ(with("RECORD_SIZE", "1024").record_size, kKiB);
    EXPECT_EQ(with("RECORD_SIZE", "262144").record_size, 256 * kKiB);
    EXPECT_THROW(with("RECORD_SIZE", "262145"), Error);
}

TEST(Settings, ABadValueIsNamedWithWhatIsAllowed) {
    for (const char* text : {"-1", "65K", "1.5K", "1,024", "K", "4KK", "4T", "0x10", "4 4",
                             "17179869184G", "99999999999999999999"})
        EXPECT_TRUE(fails_with({"MPIR_CVAR_CH4_SECURE_EAGER_LIMIT", text, "0 to 64K"}, [&] {
            with("EAGER_LIMIT", text);
        })) << text;
    EXPECT_TRUE(fails_with({"\"None\"", "auto, ipsec-mb, openssl, libsodium"},
                           [] { with("PROVIDER", "None"); }));
    EXPECT_TRUE(fails_with({"VERBOSE", "maybe", "yes, no"}, [] { with("VERBOSE", "maybe"); }));
}

TEST(Settings, DefaultsAreInTheirUsualSpelling) {
    for (const auto& definition : setting_definitions())
        EXPECT_EQ(effective_value(definition, [](const auto&) { return nullptr; }),
                  definition.default_value);
}

TEST(Settings, ComeFromTheEnvironmentUnderMpichsPrefixes) {
    setenv("MPICH_CH4_SECURE_EAGER_LIMIT", "1K", 1);
    EXPECT_EQ(read_settings(setting_from_environment).eager_limit, kKiB);
    setenv("MPIR_CVAR_CH4_SECURE_EAGER_LIMIT", "2K", 1);
    EXPECT_EQ(read_settings(setting_from_environment).eager_limit, 2 * kKiB);
    setenv("MPIR_CVAR_CH4_SECURE_EAGER", "2K", 1);
    EXPECT_EQ(unknown_settings(), std::vector<std::string>{"MPIR_CVAR_CH4_SECURE_EAGER"});
    for (const char* name : {"MPICH_CH4_SECURE_EAGER_LIMIT", "MPIR_CVAR_CH4_SECURE_EAGER_LIMIT",
                             "MPIR_CVAR_CH4_SECURE_EAGER"})
        unsetenv(name);
}

} // namespace
} // namespace mpisecure
