#include "link/rdma/rails.h"

#include "base/threads.h"
#include "config.h"
#include "link/rdma/connected/uct_port.h"
#include "link/rdma/datagram/verbs_port.h"
#include "link/rdma/rdma_address.h"

#include <cfenv>

namespace mpisecure::rdma {
namespace {

// While UCX starts. It divides zero by zero as it rates its transports, which must neither spring
// the program's floating-point traps nor set its flags. And its thread must take no signals.
class UcxStart : NonCopyable {
  public:
    UcxStart() { std::feholdexcept(&program_); }
    ~UcxStart() { std::fesetenv(&program_); }

  private:
    std::fenv_t program_{};
    SignalsBlocked signals_blocked_;
};

template <class Open>
void try_to_open(const std::string& what, std::vector<std::string>& problems, Open open) try {
    open();
} catch (const Error& error) {
    problems.push_back(concat(what, ": ", error.what()));
}

// Opening one of these, such as a GPU's, could only do harm.
bool carries_no_messages(std::string_view component) {
    return std::ranges::any_of(
        std::array{"self", "cma", "knem", "rdmacm", "cuda", "gdr", "rocm", "ze_", "gaudi"},
        [=](const char* start) { return component.starts_with(start); });
}

std::unique_ptr<Connector> open_connector(const std::string& port, const Steering& steering,
                                          const UcxSettings& settings) {
    const auto names = UctDomain::all(true);
    const auto name =
        std::ranges::find(names, port.substr(0, port.find(':')), &UctDomain::Name::name);
    if (name == names.end())
        fail("UCX does not find the adapter. Check that it was built with InfiniBand support");
    const auto domain = std::make_shared<UctDomain>(*name);
    const auto resources = domain->resources();
    std::string why_not = "UCX has no transport for connections on it";
    for (const char* transport : {"rc_mlx5", "rc_verbs"}) {
        for (const UctDomain::Resource& resource : resources) {
            try {
                if (resource.device == port && resource.transport == transport &&
                    steering.allows(transport))
                    return std::make_unique<UctInterface>(domain, resource, settings);
            } catch (const Error& error) {
                why_not = error.what();
            }
        }
    }
    fail(why_not);
}

} // namespace

std::vector<Rail> open_adapters(const std::vector<RdmaPort>& ports, const UcxSettings& settings,
                                std::vector<std::string>& problems) {
    const FabricSettings fabric(settings);
    std::vector<std::size_t> best = order_of_preference(ports, 0);
    best.resize(std::min(best.size(), RdmaAddress::kMostRails));
    std::ranges::sort(best);
    std::vector<Rail> rails;
    for (const std::size_t index : best)
        try_to_open(ports[index].name + " is not usable", problems, [&] {
#ifdef HAVE_IBVERBS
            rails.push_back({ports[index], nullptr, open_verbs_port(ports[index].name, fabric)});
#else
            fail("this build has no rdma-core");
#endif
        });
    return rails;
}

void add_connectors(std::vector<Rail>& rails, const Steering& steering, const UcxSettings& settings,
                    std::vector<std::string>& problems) {
    const UcxStart start;
    for (Rail& rail : rails)
        try_to_open(rail.about.name + " has only datagrams", problems,
                    [&] { rail.connector = open_connector(rail.about.name, steering, settings); });
}

// Shared memory goes ahead of the adapters, and any other network after them.
void add_other_transports(std::vector<Rail>& rails, const Steering& steering,
                          const UcxSettings& settings, std::vector<std::string>& problems) {
    const UcxStart start;
    std::multimap<double, Rail, std::greater<>> by_bandwidth;
    auto add = [&](const std::shared_ptr<UctDomain>& domain, const UctDomain::Resource& resource) {
        const bool is_memory = resource.type == UCT_DEVICE_TYPE_SHM;
        if (!steering.allows(resource.transport) ||
            !(is_memory || (resource.type == UCT_DEVICE_TYPE_NET &&
                            steering.devices().allows_any({resource.device}))))
            return;
        auto interface = std::make_unique<UctInterface>(domain, resource, settings);
        if (!interface->connects_to_interfaces())
            return;
        const double bandwidth = interface->bandwidth();
        auto port = make_uct_port(*interface);
        const RdmaPort about{concat(resource.transport, "/", resource.device), false,
                             is_memory ? std::uint16_t{UINT16_MAX} : std::uint16_t{0}};
        by_bandwidth.emplace(bandwidth, Rail{about, std::move(interface), std::move(port)});
    };
    for (const UctDomain::Name& name : UctDomain::all(false)) {
        if (carries_no_messages(name.component_name))
            continue;
        try_to_open("UCX's " + name.name + " is not usable", problems, [&] {
            const auto domain = std::make_shared<UctDomain>(name);
            for (const UctDomain::Resource& resource : domain->resources())
                try_to_open(concat(resource.transport, "/", resource.device, " is not usable"),
                            problems, [&] { add(domain, resource); });
        });
    }
    for (auto& [bandwidth, rail] : by_bandwidth) {
        rail.about.distance = static_cast<unsigned>(rails.size());
        if (rails.size() < RdmaAddress::kMostRails)
            rails.push_back(std::move(rail));
    }
}

void try_out(Connector& connector) {
    const std::array ends = {connector.open(), connector.open()};
    ends[0]->connect(ends[1]->address());
    ends[1]->connect(ends[0]->address());
}

// Only UCX's upper layer can tell. No job loads that.
std::string ucx_version() try {
    return LoadedLibrary("libucp.so.0", UCX_FOLDER).find<const char*()>("ucp_get_version_string")();
} catch (const Error&) {
    return {};
}

} // namespace mpisecure::rdma
