#include "tool/info.h"

#include "base/text.h"
#include "config.h"
#include "crypto/providers.h"
#include "keys/card.h"
#include "keys/key_file.h"
#include "keys/munge.h"
#include "link/rdma/rails.h"
#include "link/transport_set.h"
#include "settings/policy.h"
#include "tool/adapter_warnings.h"
#include "tool/json.h"

#include <iomanip>

namespace mpisecure {
namespace {

Json describe(const Adapter& adapter) {
    return {{"name", adapter.name},
            {"port", adapter.port},
            {"state", adapter.state},
            {"link_layer", adapter.link_layer},
            {"gigabits_per_second", adapter.gigabits_per_second},
            {"mtu", adapter.mtu}};
}

// Most jobs need no key file, so one that is absent is no problem.
Json describe_key_file(const std::string& setting, Json& warnings) {
    const KeyFileState file = inspect_key_file(setting);
    const bool usable = file.problem.empty();
    if (!usable && !file.absent)
        warnings.push_back(concat("cannot use the key file ", file.path, ": ", file.problem));
    return {{"path", file.path},
            {"fingerprint", usable ? Json(file.fingerprint) : Json()},
            {"problem", usable ? Json() : Json(file.absent ? "absent" : file.problem)}};
}

Json describe_munge() {
    std::string why_not;
    const std::optional<Munge> munge = Munge::find(why_not);
    return {{"socket", munge ? Json(munge->socket()) : Json()},
            {"problem", munge ? Json() : Json(why_not)}};
}

// The link to a rank on this host, and to one on another that is like this one.
Json describe_links(const TransportSet& links) {
    const Json between = links.has(TransportSet::rdma)  ? Json("ucx")
                         : links.has(TransportSet::tcp) ? Json("tcp")
                                                        : Json();
    return {{"within_host", links.has(TransportSet::shm) ? Json("shm") : between},
            {"between_hosts", between}};
}

// A datagram queue pair has no remote access by its nature. Of connections, the adapter is asked.
Json describe_remote_access(const TransportSet& links, Json& warnings) {
    Json ports = Json::array();
    for (const rdma::Rail& rail : links.rails()) {
        if (!rail.port->name().starts_with("ud_verbs/"))
            continue;
        Json& port = ports.emplace_back(
            Json{{"adapter", rail.about.name}, {"connections", false}, {"problem", nullptr}});
        try {
            if (rail.connector)
                rdma::try_out(*rail.connector);
            port["connections"] = rail.connector != nullptr;
        } catch (const Error& error) {
            port["problem"] = error.what();
            warnings.push_back(concat(rail.about.name, " has only datagrams: ", error.what()));
        }
    }
    return ports;
}

Json gather() {
    const Policy policy = Policy::installed();
    const SettingSource source = policy.over(setting_from_environment);
    const Settings settings = read_settings(source);
    // As for a rank of a job on two hosts.
    const TransportSet links(settings, {"", 0, 2, 1});
    const std::vector<std::string> transports = links.devices();
    const auto adapters = find_adapters();
    const auto chosen = choose_provider(settings.provider, settings.cipher);
    const std::string ucx = rdma::ucx_version();

    Json info = {{"format", 1},
                 {"version", PACKAGE_VERSION},
                 {"mpich_version", MPISECURE_MPICH_VERSION},
                 {"ucx_version", ucx.empty() ? "none" : ucx},
                 {"wire_version", kWireVersion},
                 {"cipher", name_of(settings.cipher)},
                 {"has_aegis", has_aegis() && may_run_aegis(settings.provider)},
                 {"provider", chosen->for_long_texts().name()},
                 {"provider_for_short_records", chosen->name()},
                 {"providers", Json::object()},
                 {"transports", transports},
                 {"links", describe_links(links)},
                 {"adapters", Json::array()},
                 {"settings", Json::object()},
                 {"warnings", adapter_warnings(adapters, transports, locked_memory_limit())}};
    for (const auto& provider : usable_providers(settings.cipher))
        info["providers"][std::string(provider->name())] = provider->version();
    for (const Adapter& adapter : adapters)
        info["adapters"].push_back(describe(adapter));
    for (const auto& definition : setting_definitions())
        info["settings"][definition.name] = {{"value", effective_value(definition, source)},
                                             {"pinned", policy.pinned(definition) != nullptr},
                                             {"default", definition.default_value},
                                             {"description", definition.description}};
    Json key_file = describe_key_file(settings.key_file, info["warnings"]);
    info["key_file"] = std::move(key_file);
    info["munge"] = describe_munge();
    Json remote_access = describe_remote_access(links, info["warnings"]);
    info["remote_access"] = std::move(remote_access);
    for (const std::string& problem : links.problems())
        info["warnings"].push_back(problem);
    if (settings.only_ucx)
        info["warnings"].push_back(kOnlyUcxWarning);
    for (const std::string& name : unknown_settings())
        info["warnings"].push_back(concat(name, " is set, but is no setting"));
    return info;
}

void print_text(std::ostream& out, const Json& info) {
    auto row = [&out](std::string_view label) -> std::ostream& {
        return out << std::left << std::setw(14) << label;
    };
    row("mpich-secure") << shown(info["version"]) << " (wire version " << info["wire_version"]
                        << ")\n";
    row("MPICH") << shown(info["mpich_version"]) << " (ch4:secure)\n";
    row("UCX") << shown(info["ucx_version"]) << '\n';
    row("Cipher") << shown(info["cipher"]) << '\n';
    row("Provider") << shown(info["provider"])
                    << (info["provider_for_short_records"] == info["provider"]
                            ? ""
                            : concat(", and ", shown(info["provider_for_short_records"]),
                                     " for short records"))
                    << '\n';
    for (const auto& [name, version] : info["providers"].items())
        row("") << name << ' ' << shown(version) << " passed its known-answer test\n";
    const Json& key_file = info["key_file"];
    row("Key file") << shown(key_file["path"]) << ", "
                    << (key_file["problem"].is_null()
                            ? "fingerprint " + shown(key_file["fingerprint"])
                        : key_file["problem"] == "absent"
                            ? "absent"
                            : "unusable: " + shown(key_file["problem"]))
                    << '\n';
    const Json& munge = info["munge"];
    row("MUNGE") << (munge["problem"].is_null() ? shown(munge["socket"]) + ", for Slurm jobs"
                                                : "not available: " + shown(munge["problem"]))
                 << '\n';
    auto link = [&](const char* where) {
        return info["links"][where].is_null() ? "none" : shown(info["links"][where]);
    };
    row("Links") << link("within_host") << " within a host, " << link("between_hosts")
                 << " between hosts\n";
    row("Transports");
    out << joined(info["transports"].get<std::vector<std::string>>(), ", ") << '\n';
    if (info["adapters"].empty())
        row("Adapters") << (can_find_adapters() ? "none\n" : "unknown (built without rdma-core)\n");
    for (const Json& adapter : info["adapters"])
        row("Adapter") << shown(adapter["name"]) << ':' << adapter["port"] << ", "
                       << shown(adapter["state"]) << ", " << shown(adapter["link_layer"]) << ", "
                       << adapter["gigabits_per_second"] << " Gb/s, MTU " << adapter["mtu"] << '\n';
    for (const Json& port : info["remote_access"])
        row("Remote access") << describe_access(port) << '\n';
    out << "\nSettings\n";
    for (const auto& [name, setting] : info["settings"].items())
        out << "  " << std::setw(42) << name << shown(setting["value"])
            << (setting["value"] == setting["default"]
                    ? ""
                    : concat("  (default ", shown(setting["default"]), ")"))
            << (setting["pinned"] == true ? "  (pinned by the policy file)" : "") << '\n';
    for (const Json& warning : info["warnings"])
        out << "\nWarning: " << shown(warning) << '\n';
}

} // namespace

std::string describe_access(const Json& port) {
    return concat("none on ", shown(port["adapter"]),
                  port["connections"] == true
                      ? ": the adapter confirms that for its connections, and datagrams have none"
                      : ", which uses only datagrams");
}

void print_info(std::ostream& out, bool as_json) {
    const Json info = gather();
    if (as_json)
        print_json(out, info);
    else
        print_text(out, info);
}

} // namespace mpisecure
