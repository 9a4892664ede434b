#include "link/transport_set.h"

#include "base/text.h"
#include "link/rdma/rails.h"
#include "link/rdma/rdma_transport.h"
#include "link/shm/shm_transport.h"
#include "link/tcp/probe_port.h"
#include "link/tcp/tcp_transport.h"
#include "net/interfaces.h"
#include "settings/setting_value.h"

namespace mpisecure {
namespace {

// While records come from this host, the networks are polled only this often.
constexpr unsigned kLocalPollsPerNetworkPoll = 8;

using Addresses = std::array<ConstBytes, TransportSet::kKinds>;

// Each after its size in 2 bytes. A process that lacks a transport has an empty part.
Addresses parts_of(ConstBytes address) {
    Reader in(address);
    Addresses parts;
    for (ConstBytes& part : parts)
        part = in.take_sized();
    expect(in.remaining() == 0, "its address is too long");
    return parts;
}

std::vector<RdmaPort> ports_within(const NameFilter& devices) {
    std::vector<RdmaPort> ports = active_rdma_ports();
    std::erase_if(ports, [&](const RdmaPort& port) { return !devices.allows_any({port.name}); });
    return ports;
}

[[noreturn]] void refuse_datagrams(const std::vector<std::string>& problems) {
    fail("MPIR_CVAR_CH4_SECURE_TRANSPORT is datagram, but there is no ud transport here (see "
         "mpisecure info, and check UCX_TLS and UCX_NET_DEVICES)",
         problems.empty() ? "" : ": ", joined(problems, "; "));
}

} // namespace

TcpOptions service_options(const Settings& settings) {
    TcpOptions options = tcp_options(settings);
    if (settings.tcp_interfaces.empty() && net::Interfaces(options.interfaces).chosen().empty())
        options.interfaces.clear();
    return options;
}

TcpOptions tcp_options(const Settings& settings) {
    const NameFilter filter = settings.tcp_interfaces.empty()
                                  ? Steering::from_environment().devices()
                                  : NameFilter(settings.tcp_interfaces);
    TcpOptions options;
    options.interfaces = filter.names();
    if (filter.excludes() && !filter.names().empty())
        options.interfaces.insert(options.interfaces.begin(), "^");
    const char* inherited = std::getenv("UCX_TCP_PORT_RANGE");
    options.ports = settings.tcp_ports.first == 0 && inherited != nullptr &&
                            trimmed(inherited) != "0" && !trimmed(inherited).empty()
                        ? SettingValue("UCX_TCP_PORT_RANGE", inherited).port_range_or_auto()
                        : settings.tcp_ports;
    options.timeout = settings.timeout;
    return options;
}

template <class Make>
void TransportSet::try_to_make(Kind kind, const char* name, Make make) try {
    members_.at(kind) = make();
} catch (const Error& error) {
    problems_.push_back(concat(name, " is not usable: ", error.what()));
}

TransportSet::TransportSet(const Settings& settings, const Placement& placement) {
    const Steering steering = Steering::from_environment();
    if (settings.only_ucx) {
        not_for_ucx_.emplace();
        members_[rdma] = make_rdma(settings, placement, steering);
        if (!has(rdma))
            fail("UCX has no transport here (check UCX_TLS and UCX_NET_DEVICES)",
                 problems_.empty() ? "" : ": ", joined(problems_, "; "));
        return;
    }
    if (steering.allows_shared_memory())
        try_to_make(shm, "shared memory",
                    [&] { return make_shm_transport(settings.scope == Scope::network); });
    const std::vector<RdmaPort> active =
        steering.allows_rdma() ? active_rdma_ports() : std::vector<RdmaPort>();
    active_port_ = active.empty() ? "" : active.front().name;
    const bool has_rdma = std::ranges::any_of(
        active, [&](const RdmaPort& port) { return steering.devices().allows_any({port.name}); });
    if (steering.allows_tcp()) {
        TcpOptions options = tcp_options(settings);
        try_to_make(tcp, "TCP", [&] { return make_tcp_transport(options); });
        // Sites often name only an adapter. A job on one host should not open it for that.
        tcp_in_reserve_ = !has(tcp) && has_rdma && settings.tcp_interfaces.empty();
        options.interfaces.clear();
        if (tcp_in_reserve_)
            try_to_make(tcp, "TCP", [&] { return make_tcp_transport(options); });
    }

    if (settings.rdma_mode == RdmaMode::datagram && !has_rdma)
        refuse_datagrams({});
    // A job on one host needs no adapter, unless nothing else could reach what it spawns.
    if (!has_rdma || (placement.ranks_on_host == placement.size && has(shm) && has(tcp))) {
        why_no_rdma_ = has_rdma ? "a job that starts on one host opens no adapter, unless UCX_TLS "
                                  "rules TCP out"
                                : "UCX_NET_DEVICES does not name it";
        return;
    }
    members_[rdma] = make_rdma(settings, placement, steering);
    if (has(rdma))
        return;
    why_no_rdma_ =
        problems_.empty() ? "UCX_NET_DEVICES in ucx.conf does not name it" : problems_.back();
    if (tcp_in_reserve_)
        members_[tcp].reset();
}

// Null if no rail opens. A setting of UCX's that cannot be read is an error, since it may be what
// keeps the job in its partition.
std::unique_ptr<Transport> TransportSet::make_rdma(const Settings& settings,
                                                   const Placement& placement,
                                                   const Steering& from_environment) {
    const UcxSettings ucx = UcxSettings::installed();
    const Steering with_files(ucx.value_of("TLS"), ucx.value_of("NET_DEVICES"));
    const Steering& steering = settings.only_ucx ? with_files : from_environment;
    std::vector<rdma::Rail> rails;
    if (steering.allows_rdma())
        rails = rdma::open_adapters(ports_within(with_files.devices()), ucx, problems_);
    const bool only_datagrams = settings.rdma_mode == RdmaMode::datagram;
    if (only_datagrams && rails.empty())
        refuse_datagrams(problems_);
    const std::size_t most_connections = only_datagrams ? 0 : settings.most_connections;
    if (most_connections != 0 && steering.allows_connections() && !rails.empty())
        rdma::add_connectors(rails, steering, ucx, problems_);
    if (settings.only_ucx)
        rdma::add_other_transports(rails, steering, ucx, problems_);
    if (rails.empty())
        return nullptr;
    auto transport = std::make_unique<rdma::RdmaTransport>(
        std::move(rails), make_tcp_probe_port(service_options(settings), placement.ranks_on_host),
        rdma::RdmaOptions{.rank_on_host = placement.rank_on_host,
                          .most_connections = most_connections,
                          .connects_at_once = settings.rdma_mode == RdmaMode::connected ||
                                              !steering.allows_connectionless(),
                          .timeout = settings.timeout});
    rails_ = transport->rails();
    return transport;
}

std::string TransportSet::tcp_fallback_warning(ProcessId peer) const {
    if (active_port_.empty())
        return {};
    return concat("sending to rank ", peer.rank, " over TCP, although this host has the active ",
                  "adapter ", active_port_, ": ",
                  has(rdma) ? "that rank has no RDMA link of the same kind. Run mpisecure info on "
                              "its host"
                            : why_no_rdma_);
}

TransportSet::Kind TransportSet::kind_for(ConstBytes address) const {
    const Addresses parts = parts_of(address);
    for (const Kind kind : {shm, rdma, tcp})
        if (has(kind) && !parts.at(kind).empty() && members_.at(kind)->reaches(parts.at(kind)))
            return kind;
    return kKinds;
}

bool TransportSet::any_pair_needs_tcp(const std::vector<std::vector<Byte>>& addresses) const {
    std::vector<ConstBytes> by_memory;
    for (const ConstBytes address : addresses) {
        const Kind kind = kind_for(address);
        if (kind >= tcp)
            return true;
        if (kind == shm)
            by_memory.push_back(parts_of(address)[shm]);
    }
    return !by_memory.empty() && has(tcp) && !all_share_memory(by_memory);
}

std::vector<Byte> TransportSet::address() const {
    std::vector<Byte> encoded;
    for (const auto& member : members_)
        append_sized(encoded, member ? member->address() : std::vector<Byte>());
    return encoded;
}

std::vector<std::string> TransportSet::devices() const {
    std::vector<std::string> all;
    for (const auto& member : members_)
        if (member)
            std::ranges::move(member->devices(), std::back_inserter(all));
    return all;
}

void TransportSet::start(Identity& identity) {
    for (const auto& member : members_)
        if (member)
            member->start(identity);
}

void TransportSet::listen(bool other_jobs) {
    if (has(tcp))
        members_[tcp]->listen(other_jobs);
}

Link& TransportSet::connect(const Card& peer, ConstBytes address) {
    const Kind kind = kind_for(address);
    if (kind == kKinds) {
        const std::vector<std::string> own = devices();
        fail("the two have no link in common. This one has ",
             own.empty() ? "none" : joined(own, ", "), problems_.empty() ? "" : "; ",
             joined(problems_, "; "),
             ". Check UCX_TLS, UCX_NET_DEVICES and MPIR_CVAR_CH4_SECURE_TCP_INTERFACES on both");
    }
    return members_.at(kind)->connect(peer, parts_of(address).at(kind));
}

bool TransportSet::poll(LinkListener& listener) {
    bool happened = has(shm) && members_[shm]->poll(listener);
    if (happened && ++polls_ % kLocalPollsPerNetworkPoll != 0)
        return true;
    for (const Kind kind : {rdma, tcp})
        happened = (has(kind) && members_[kind]->poll(listener)) || happened;
    return happened;
}

bool TransportSet::watch(net::PollSet& events) {
    bool all_wake = true;
    for (const auto& member : members_)
        all_wake = (!member || member->watch(events)) && all_wake;
    return all_wake;
}

std::unique_ptr<SharedBlock> TransportSet::make_shared_block(std::size_t size) {
    return has(shm) ? members_[shm]->make_shared_block(size) : nullptr;
}

Level TransportSet::backlog() const {
    Level total;
    for (const auto& member : members_)
        if (member)
            total += member->backlog();
    return total;
}

} // namespace mpisecure
