#include "settings/settings.h"

#include "base/limits.h"
#include "base/text.h"
#include "crypto/cipher_thread_pool.h"
#include "crypto/providers.h"
#include "settings/setting_value.h"

#include <unistd.h>

namespace mpisecure {
namespace {

constexpr std::string_view kMainPrefix = "MPIR_CVAR_";
constexpr std::array<std::string_view, 3> kPrefixes = {kMainPrefix, "MPIR_PARAM_", "MPICH_"};

Algorithm algorithm_named(std::string_view name) {
    constexpr std::array kNames = {"auto", "generic", "relay", "arrival", "doubling", "tree"};
    return static_cast<Algorithm>(std::ranges::find(kNames, name) - kNames.begin());
}

constexpr auto kDefinitions = std::to_array<SettingDefinition>({
    {"MPIR_CVAR_CH4_SECURE_CIPHER", "chacha20poly1305",
     "The cipher for messages, the same on every rank: chacha20poly1305, aes256gcm, aegis256, "
     "aegis128l, or auto for the best that every rank has.",
     [](SettingValue& value, Settings& settings) {
         const std::string choice =
             value.choice({"chacha20poly1305", "aes256gcm", "aegis256", "aegis128l", "auto"});
         settings.cipher_is_auto = choice == "auto";
         for (const Cipher cipher : kCiphers)
             if (choice == setting_for(cipher))
                 settings.cipher = cipher;
         if (settings.cipher_is_auto)
             settings.cipher = best_cipher();
     }},
    {"MPIR_CVAR_CH4_SECURE_SCOPE", "all",
     "What is sealed: all, or network to leave shared memory inside a node unsealed.",
     [](SettingValue& value, Settings& settings) {
         settings.scope = value.choice({"all", "network"}) == "all" ? Scope::all : Scope::network;
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_PROVIDER", "auto",
     "The library that runs the cipher: ipsec-mb, libgcrypt, openssl, libsodium, or auto for the "
     "fastest.",
     [](SettingValue& value, Settings& settings) {
         settings.provider =
             value.choice({"auto", "ipsec-mb", "libgcrypt", "openssl", "libsodium"});
         if (settings.cipher_is_auto && !may_run_aegis(settings.provider))
             settings.cipher = std::min(settings.cipher, Cipher::aes256gcm);
     }},
    {"MPIR_CVAR_CH4_SECURE_PROGRESS_THREAD", "yes",
     "Whether a thread goes on communicating while the program is outside MPI: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.progress_thread = value.flag(); }},
    {"MPIR_CVAR_CH4_SECURE_HELPER_THREADS", "auto",
     "The most threads that help with a large message: 0 to 15, or auto to follow the spare cores.",
     [](SettingValue& value, Settings& settings) {
         settings.helper_threads = value.number_or_auto(0, CipherThreadPool::kMostHelpers);
     }},
    {"MPIR_CVAR_CH4_SECURE_KEY_FILE", "auto",
     "The key file, for srun and for jobs that connect: a path, in which %u is the user, or auto "
     "for XDG's folder.",
     [](SettingValue& value, Settings& settings) { settings.key_file = value.path_or("auto"); }},
    {"MPIR_CVAR_CH4_SECURE_TIMEOUT", "60",
     "The seconds for which a link may be dead before the job ends: 4 to 86400.",
     [](SettingValue& value, Settings& settings) { settings.timeout = value.seconds(4, 86400); }},
    {"MPIR_CVAR_CH4_SECURE_LINK", "auto",
     "auto for shared memory, RDMA or TCP, or ucx to send everything through UCX, which is less "
     "safe.",
     [](SettingValue& value, Settings& settings) {
         settings.only_ucx = value.choice({"auto", "ucx"}) == "ucx";
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_TCP_INTERFACES", "auto",
     "The interfaces for TCP: names with commas between, ^ and names for all but those, or auto.",
     [](SettingValue& value, Settings& settings) {
         settings.tcp_interfaces = value.names_or_auto();
     }},
    {"MPIR_CVAR_CH4_SECURE_TCP_PORTS", "auto",
     "The ports that ranks listen on for TCP: a range such as 50000-50999, or auto for any.",
     [](SettingValue& value, Settings& settings) {
         settings.tcp_ports = value.port_range_or_auto();
     }},
    {"MPIR_CVAR_CH4_SECURE_MPIEXEC_PORT_RANGE", "auto",
     "The ports that mpiexec listens on: a range such as 51000-51999, or auto to follow the "
     "variable MPIEXEC_PORT_RANGE.",
     [](SettingValue& value, Settings& settings) {
         settings.mpiexec_ports = value.port_range_or_auto();
     }},
    {"MPIR_CVAR_CH4_SECURE_TRANSPORT", "auto",
     "On InfiniBand, when a pair gets a connection: auto once it is busy, connected at once, or "
     "datagram for never.",
     [](SettingValue& value, Settings& settings) {
         const std::string choice = value.choice({"auto", "connected", "datagram"});
         if (choice != "auto")
             settings.rdma_mode = choice == "datagram" ? RdmaMode::datagram : RdmaMode::connected;
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_MAX_CONNECTIONS", "256",
     "On InfiniBand, the most connections that a rank keeps: 0 to 16K.",
     [](SettingValue& value, Settings& settings) {
         settings.most_connections = value.number(0, 16 * kKiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_EAGER_LIMIT", "auto",
     "The largest message that is sent before its receive is posted: 0 to 8M, or auto to adapt.",
     [](SettingValue& value, Settings& settings) {
         settings.eager_limit = value.number_or_auto(0, kMaxLongEagerSize);
     }},
    {"MPIR_CVAR_CH4_SECURE_EAGER_MEMORY", "64M",
     "Memory that may be promised to senders for a higher eager limit: 0 to 1024G.",
     [](SettingValue& value, Settings& settings) {
         settings.eager_memory = value.number(0, 1024 * kGiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_RECORD_SIZE", "auto",
     "The pieces that a large message is sealed in: 1K to 256K, or auto to follow the link.",
     [](SettingValue& value, Settings& settings) {
         settings.record_size = value.number_or_auto(kKiB, kMaxPlaintextSize).value_or(0);
     }},
    {"MPIR_CVAR_CH4_SECURE_UNEXPECTED_MEMORY", "64M",
     "Memory for messages that arrive before their receive, beyond 256K for each sender: 0 to "
     "1024G.",
     [](SettingValue& value, Settings& settings) {
         settings.unexpected_memory = value.number(0, 1024 * kGiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_UNEXPECTED_MESSAGES", "4M",
     "How many messages may wait for their receive before the job ends with an error: 1 to 1G.",
     [](SettingValue& value, Settings& settings) {
         settings.unexpected_messages = value.number(1, kGiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_MATCH_CAPACITY", "8",
     "How many entries of each matching queue are kept in its fast tier: 0 to 256.",
     [](SettingValue& value, Settings& settings) {
         settings.match_capacity = value.number(0, 256);
     }},
    {"MPIR_CVAR_CH4_SECURE_MATCH_PROFILE", "none",
     "A folder for each rank's queue lengths and search depths, or none.",
     [](SettingValue& value, Settings& settings) {
         settings.match_profile = value.path_or("none");
     }},
    {"MPIR_CVAR_CH4_SECURE_BCAST", "auto", "The algorithm for MPI_Bcast: auto, generic or relay.",
     [](SettingValue& value, Settings& settings) {
         settings.collectives.bcast = algorithm_named(value.choice({"auto", "generic", "relay"}));
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_ALLGATHER", "auto",
     "The algorithm for MPI_Allgather and MPI_Allgatherv: auto, generic, relay, arrival or "
     "doubling.",
     [](SettingValue& value, Settings& settings) {
         settings.collectives.allgather =
             algorithm_named(value.choice({"auto", "generic", "relay", "arrival", "doubling"}));
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_ALLTOALL", "auto",
     "The algorithm for MPI_Alltoall and MPI_Alltoallv: auto, generic or arrival.",
     [](SettingValue& value, Settings& settings) {
         settings.collectives.alltoall =
             algorithm_named(value.choice({"auto", "generic", "arrival"}));
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_GATHER", "auto",
     "The algorithm for MPI_Gather, MPI_Scatter and their v-forms: auto, generic or arrival.",
     [](SettingValue& value, Settings& settings) {
         settings.collectives.gather =
             algorithm_named(value.choice({"auto", "generic", "arrival"}));
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_REDUCE", "auto",
     "The algorithm for MPI_Reduce, MPI_Allreduce and MPI_Barrier: auto, generic or tree.",
     [](SettingValue& value, Settings& settings) {
         settings.collectives.reduce = algorithm_named(value.choice({"auto", "generic", "tree"}));
     },
     true},
    {"MPIR_CVAR_CH4_SECURE_REKEY_BYTES", "16G",
     "How many bytes a key seals before it is replaced: 1K to 64G.",
     [](SettingValue& value, Settings& settings) {
         settings.rekey_bytes = value.number(kKiB, 64 * kGiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_REKEY_RECORDS", "16M",
     "How many records a key seals before it is replaced: 1 to 1G.",
     [](SettingValue& value, Settings& settings) {
         settings.rekey_records = value.number(1, kGiB);
     }},
    {"MPIR_CVAR_CH4_SECURE_TASK_FARM", "no",
     "Whether a launcher's processes may each be a job of one rank: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.task_farm = value.flag(); }},
    {"MPIR_CVAR_CH4_SECURE_VERBOSE", "no",
     "Whether to print the cipher and link on first sending to each rank: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.verbose = value.flag(); }},
    {"MPIR_CVAR_CH4_SECURE_SUMMARY", "no",
     "Whether each rank prints its counters in MPI_Finalize: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.summary = value.flag(); }},
    {"MPIR_CVAR_CH4_SECURE_AUDIT", "no",
     "Whether each host writes the job's start and end to syslog: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.audit = value.flag(); }},
    {"MPIR_CVAR_CH4_SECURE_ALLOW_OTHER_MPI", "no",
     "Whether a program may load another MPI library, which does not encrypt: yes or no.",
     [](SettingValue& value, Settings& settings) { settings.allow_other_mpi = value.flag(); }},
});

std::string_view unprefixed_name(const SettingDefinition& definition) {
    return std::string_view(definition.name).substr(kMainPrefix.size());
}

std::string apply(const SettingDefinition& definition, const SettingSource& source,
                  Settings& settings) {
    const char* text = source(definition);
    SettingValue value(definition.name, text != nullptr ? text : "");
    if (value.blank())
        value = SettingValue(definition.name, definition.default_value);
    definition.apply(value, settings);
    return value.text();
}

} // namespace

std::span<const SettingDefinition> setting_definitions() {
    return kDefinitions;
}

const SettingDefinition* find_setting(std::string_view name) {
    const std::string wanted = lower_case(name);
    for (const auto& definition : kDefinitions)
        if (const std::string own = lower_case(definition.name);
            own == wanted || own == "mpir_cvar_ch4_secure_" + wanted)
            return &definition;
    return nullptr;
}

const char* setting_from_environment(const SettingDefinition& definition) {
    for (const std::string_view prefix : kPrefixes)
        if (const char* text = std::getenv(concat(prefix, unprefixed_name(definition)).c_str()))
            return text;
    return nullptr;
}

Settings read_settings(const SettingSource& source) {
    Settings settings;
    for (const auto& definition : kDefinitions) {
        const std::string value = apply(definition, source, settings);
        // Without blank space or equals signs, which PMI does not carry.
        if (definition.shared)
            settings.shared += concat(settings.shared.empty() ? "" : ",",
                                      std::strrchr(definition.name, '_') + 1, ":", value);
    }
    return settings;
}

std::string effective_value(const SettingDefinition& definition, const SettingSource& source) {
    Settings unused;
    return apply(definition, source, unused);
}

std::vector<std::string> unknown_settings() {
    std::vector<std::string> unknown;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view name(*entry, std::strcspn(*entry, "="));
        for (const std::string_view prefix : kPrefixes)
            if (name.starts_with(concat(prefix, "CH4_SECURE_")) &&
                std::ranges::count(kDefinitions, name.substr(prefix.size()), unprefixed_name) == 0)
                unknown.emplace_back(name);
    }
    return unknown;
}

} // namespace mpisecure
