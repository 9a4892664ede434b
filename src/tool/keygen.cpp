#include "tool/keygen.h"

#include "keys/key_file.h"
#include "settings/policy.h"
#include "tool/json.h"

#include <iostream>
#include <sys/vfs.h>

namespace mpisecure {
namespace {

struct FileSystem {
    std::uint32_t magic;
    const char* name;
};

constexpr auto kNetworkFileSystems = std::to_array<FileSystem>({
    {0x6969, "NFS"},
    {0x0BD00BD0, "Lustre"},
    {0x47504653, "GPFS"},
    {0x19830326, "BeeGFS"},
    {0x00C36400, "Ceph"},
    {0xAAD7AAEA, "PanFS"},
    {0x517B, "SMB"},
    {0xFE534D42, "SMB"},
    {0xFF534D42, "SMB"},
    {0x5346414F, "AFS"},
    {0x6B414653, "AFS"},
    {0x01021997, "9P"},
    {0x65735546, "FUSE"},
});

std::vector<std::string> warnings_about(const std::string& path) {
    struct statfs about {};
    if (statfs(path.c_str(), &about) != 0)
        return {};
    const auto* found = std::ranges::find(
        kNetworkFileSystems, static_cast<std::uint32_t>(about.f_type), &FileSystem::magic);
    if (found == kNetworkFileSystems.end())
        return {};
    return {
        concat(path, " seems to be on a network file system (", found->name,
               "). Unless that encrypts its traffic, the key crosses the "
               "network in clear. Make a new one on a local disk, copy it to each host with scp, "
               "and name it in MPIR_CVAR_CH4_SECURE_KEY_FILE")};
}

} // namespace

void run_keygen(std::ostream& out, const KeygenOptions& options) {
    const std::string path =
        !options.file.empty()
            ? options.file
            : key_file_path(
                  read_settings(Policy::installed().over(setting_from_environment)).key_file);
    const Secret key = Secret::random();
    write_key_file(path, key, options.force);
    const auto warnings = warnings_about(path);
    if (options.json) {
        const Json report = {{"format", 1},
                             {"path", path},
                             {"fingerprint", fingerprint_of(key)},
                             {"warnings", warnings}};
        print_json(out, report);
        return;
    }
    out << "Wrote " << path << ", with the fingerprint " << fingerprint_of(key) << '\n';
    for (const std::string& warning : warnings)
        std::cerr << "Warning: " << warning << '\n';
}

} // namespace mpisecure
