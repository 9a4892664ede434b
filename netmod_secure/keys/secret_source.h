#pragma once

#include <cstdint>
#include <string_view>

namespace mpisecure {

// How the job secret reached this host.
enum class SecretSource : std::uint8_t {
    random,   // the process is alone, and made it
    launcher, // on the standard input of mpiexec's proxy, as over ssh
    munge,
    key_file,
};

constexpr std::string_view name_of(SecretSource source) {
    switch (source) {
    case SecretSource::launcher:
        return "launcher";
    case SecretSource::munge:
        return "munge";
    case SecretSource::key_file:
        return "key-file";
    case SecretSource::random:
        break;
    }
    return "random";
}

} // namespace mpisecure
