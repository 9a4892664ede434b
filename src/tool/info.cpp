#include "tool/info.h"

#include "config.h"
#include "crypto/providers.h"
#include "fabric/fabric.h"
#include "keys/card.h"
#include "settings/settings.h"
#include "tool/adapters.h"

#include <iomanip>
#include <nlohmann/json.hpp>

namespace mpisecure {
namespace {

using Json = nlohmann::ordered_json;

struct NoTraffic final : Fabric::Listener {
    void record_arrived(ConstBytes /*record*/) override {}
    void record_left(Fabric::Ticket& /*ticket*/, const char* /*failure*/) override {}
};

Json describe(const Adapter& adapter) {
    return {{"name", adapter.name},
            {"port", adapter.port},
            {"state", adapter.state},
            {"link_layer", adapter.link_layer},
            {"gigabits_per_second", adapter.gigabits_per_second},
            {"mtu", adapter.mtu}};
}

Json gather() {
    const Settings settings = read_settings(setting_from_environment);
    NoTraffic listener;
    const auto transports = Fabric(listener, 1).transports();
    const auto adapters = find_adapters();

    Json info = {{"format", 1},
                 {"version", PACKAGE_VERSION},
                 {"mpich_version", MPISECURE_MPICH_VERSION},
                 {"ucx_version", Fabric::version()},
                 {"wire_version", kWireVersion},
                 {"cipher", kCipherName},
                 {"provider", choose_provider(settings.provider)->name()},
                 {"providers", Json::object()},
                 {"transports", transports},
                 {"adapters", Json::array()},
                 {"settings", Json::object()},
                 {"warnings", adapter_warnings(adapters, transports, locked_memory_limit())}};
    for (const auto& provider : usable_providers())
        info["providers"][std::string(provider->name())] = provider->version();
    for (const Adapter& adapter : adapters)
        info["adapters"].push_back(describe(adapter));
    for (const auto& definition : setting_definitions())
        info["settings"][definition.name] = {
            {"value", effective_value(definition, setting_from_environment)},
            {"default", definition.default_value},
            {"description", definition.description}};
    for (const std::string& name : unknown_settings())
        info["warnings"].push_back(concat(name, " is set, but is no setting"));
    return info;
}

std::string text(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

void print_text(std::ostream& out, const Json& info) {
    auto row = [&out](std::string_view label) -> std::ostream& {
        return out << std::left << std::setw(14) << label;
    };
    row("mpich-secure") << text(info["version"]) << " (wire version " << info["wire_version"]
                        << ")\n";
    row("MPICH") << text(info["mpich_version"]) << " (ch4:secure)\n";
    row("UCX") << text(info["ucx_version"]) << '\n';
    row("Cipher") << text(info["cipher"]) << '\n';
    row("Provider") << text(info["provider"]) << '\n';
    for (const auto& [name, version] : info["providers"].items())
        row("") << name << ' ' << text(version) << " passed its known-answer test\n";
    row("Transports");
    for (const Json& transport : info["transports"])
        out << text(transport) << (&transport == &info["transports"].back() ? "\n" : ", ");
    if (info["adapters"].empty())
        row("Adapters") << (can_find_adapters() ? "none\n" : "unknown (built without rdma-core)\n");
    for (const Json& adapter : info["adapters"])
        row("Adapter") << text(adapter["name"]) << ':' << adapter["port"] << ", "
                       << text(adapter["state"]) << ", " << text(adapter["link_layer"]) << ", "
                       << adapter["gigabits_per_second"] << " Gb/s, MTU " << adapter["mtu"] << '\n';
    out << "\nSettings\n";
    for (const auto& [name, setting] : info["settings"].items())
        out << "  " << std::setw(42) << name << text(setting["value"])
            << (setting["value"] == setting["default"]
                    ? ""
                    : concat("  (default ", text(setting["default"]), ")"))
            << '\n';
    for (const Json& warning : info["warnings"])
        out << "\nWarning: " << text(warning) << '\n';
}

} // namespace

void print_info(std::ostream& out, bool as_json) {
    const Json info = gather();
    if (as_json)
        out << info.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
    else
        print_text(out, info);
}

} // namespace mpisecure
