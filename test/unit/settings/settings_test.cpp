#include "settings/policy.h"
#include "support.h"

namespace mpisecure {
namespace {

Settings with(const std::string& name, const char* value) {
    return read_settings([&](const SettingDefinition& definition) {
        return definition.name == "MPIR_CVAR_CH4_SECURE_" + name ? value : nullptr;
    });
}

TEST(Settings, BlankMeansTheDefault) {
    EXPECT_EQ(with("EAGER_MEMORY", nullptr).eager_memory, 64 * kMiB);
    EXPECT_EQ(with("EAGER_MEMORY", " ").eager_memory, 64 * kMiB);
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
    for (const char* text : {"-1", "9M", "1.5K", "1,024", "K", "4KK", "4T", "0x10", "4 4",
                             "17179869184G", "99999999999999999999"})
        EXPECT_TRUE(fails_with({"MPIR_CVAR_CH4_SECURE_EAGER_LIMIT", text, "0 to 8M"}, [&] {
            with("EAGER_LIMIT", text);
        })) << text;
    EXPECT_TRUE(fails_with({"\"None\"", "auto, ipsec-mb, libgcrypt, openssl, libsodium"},
                           [] { with("PROVIDER", "None"); }));
    EXPECT_TRUE(fails_with({"VERBOSE", "maybe", "yes, no"}, [] { with("VERBOSE", "maybe"); }));
}

TEST(Settings, APathKeepsItsCaseAndATimeIsInSeconds) {
    EXPECT_EQ(with("KEY_FILE", " /Keys/my key\r\n").key_file, "/Keys/my key");
    EXPECT_EQ(with("KEY_FILE", "Auto").key_file, "");
    EXPECT_TRUE(fails_with({"\"key\"", "begins with /"}, [] { with("KEY_FILE", "key"); }));
    EXPECT_EQ(with("TIMEOUT", "90 S").timeout.count(), 90);
    for (const char* text : {"3", "86401", "5m", "1K", "s"})
        EXPECT_TRUE(fails_with({"seconds from 4"}, [&] { with("TIMEOUT", text); })) << text;
}

Settings under(std::string_view policy, const char* cipher) {
    return read_settings(
        Policy::parse(policy, "/etc/p").over([=](const SettingDefinition& definition) {
            return &definition == find_setting("cipher") ? cipher : nullptr;
        }));
}

TEST(Policy, PinsASettingHoweverItIsWritten) {
    for (const char* text :
         {"CIPHER=aes256gcm", "CIPHER=\"aes256gcm\"",
          "\xEF\xBB\xBF# why\r\n\r\n  cipher = AES256GCM # FIPS\r\n", "# why\rCIPHER=aes256gcm\r",
          "TIMEOUT=9\nMPIR_CVAR_CH4_SECURE_CIPHER\t=\taes256gcm\n"})
        for (const char* given : {static_cast<const char*>(nullptr), "", " Aes256Gcm"})
            EXPECT_EQ(under(text, given).cipher, Cipher::aes256gcm) << text;
    EXPECT_EQ(under("TIMEOUT=9", "aes256gcm").cipher, Cipher::aes256gcm);
}

TEST(Policy, MakesAConflictAnError) {
    EXPECT_TRUE(fails_with({"CIPHER is \"chacha20poly1305\"", "/etc/p pins it to \"aes256gcm\""},
                           [] { under("CIPHER=aes256gcm", "chacha20poly1305"); }));
}

TEST(Policy, NamesTheLineOfAMistake) {
    for (const char* line : {"CIPHER", "CIPHER=", "CYPHER=aes256gcm", "CIPHER=rot13", "TIMEOUT=10"})
        EXPECT_TRUE(fails_with({"/etc/p, line 2"}, [&] {
            under(concat("TIMEOUT=9\n", line), nullptr);
        })) << line;
    EXPECT_TRUE(fails_with({"UTF-8"}, [] { under({"#\0", 2}, nullptr); }));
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
