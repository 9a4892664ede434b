// The netmod's settings. One table defines them for MPI_T, MPI_Init and mpisecure.
#pragma once

#include "crypto/cipher.h"

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mpisecure {

// What is sealed: everything, or all but the traffic inside one node.
enum class Scope : bool { all, network };

// On an RDMA adapter, a pair gets a connection once it is busy, at once, or never.
enum class RdmaMode : std::uint8_t { automatic, connected, datagram };

enum class Algorithm : std::uint8_t { automatic, generic, relay, arrival, doubling, tree };

struct CollectiveSettings {
    Algorithm bcast = Algorithm::automatic;
    Algorithm allgather = Algorithm::automatic;
    Algorithm alltoall = Algorithm::automatic;
    Algorithm gather = Algorithm::automatic;
    Algorithm reduce = Algorithm::automatic;
};

struct Settings {
    Cipher cipher = Cipher::chacha20poly1305;
    bool cipher_is_auto = false; // then `cipher` is only what this host would take
    Scope scope = Scope::all;
    std::string provider;
    std::optional<std::size_t> helper_threads; // none follows the spare cores
    std::string key_file;                      // empty for the usual place
    std::chrono::seconds timeout{};
    bool only_ucx = false;
    RdmaMode rdma_mode = RdmaMode::automatic;
    std::size_t most_connections = 0;
    std::string tcp_interfaces;                        // empty follows UCX_NET_DEVICES
    std::pair<std::uint16_t, std::uint16_t> tcp_ports; // zeros for any
    std::pair<std::uint16_t, std::uint16_t> mpiexec_ports;
    std::optional<std::size_t> eager_limit; // none adapts
    std::size_t eager_memory = 0;
    std::size_t record_size = 0; // zero follows the link
    std::size_t unexpected_memory = 0;
    std::size_t unexpected_messages = 0;
    std::size_t match_capacity = 0;
    std::string match_profile; // a folder, or empty
    std::size_t rekey_bytes = 0;
    std::size_t rekey_records = 0;
    CollectiveSettings collectives;
    bool task_farm = false;
    bool progress_thread = true;
    bool verbose = false;
    bool summary = false;
    bool audit = false;
    bool allow_other_mpi = false;
    // Those that every rank of a job must have alike, but for the cipher, which cards carry.
    std::string shared;
};

class SettingValue;

struct SettingDefinition {
    const char* name;
    const char* default_value;
    const char* description;
    void (*apply)(SettingValue& value, Settings& settings);
    bool shared = false;
};

std::span<const SettingDefinition> setting_definitions();

// In any letter case, with or without MPIR_CVAR_CH4_SECURE_. Null if there is none.
const SettingDefinition* find_setting(std::string_view name);

// Gives a setting's text, or null for the default.
using SettingSource = std::function<const char*(const SettingDefinition&)>;

// Looks under the same prefixes as MPICH does for its own control variables.
const char* setting_from_environment(const SettingDefinition& definition);

// Fails with the name, the value and what is allowed.
Settings read_settings(const SettingSource& source);

// The value in its usual spelling, such as "16K" for " 16384 ".
std::string effective_value(const SettingDefinition& definition, const SettingSource& source);

// Environment variables that look like our settings and are not: most likely typing errors.
std::vector<std::string> unknown_settings();

} // namespace mpisecure
