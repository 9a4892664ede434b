#include "link/rdma/datagram/fabric_settings.h"

#include "base/text.h"

namespace mpisecure::rdma {
namespace {

constexpr std::uint16_t kFullMember = 0x8000;
constexpr std::uint16_t kPartition = 0x7fff;
// DSCP 26, with congestion notification. Switches are commonly set up to keep that lossless.
constexpr unsigned kRoceV2TrafficClass = 106;
constexpr std::string_view kVerbsPort = "verbs";

std::optional<UcxSettings::Found> for_datagrams(const UcxSettings& settings, const char* name) {
    return settings.find(name, {"UD_VERBS_", "UD_MLX5_", "UD_", "IB_"});
}

// In decimal, or in hexadecimal after 0x.
std::optional<unsigned> number_of(const std::optional<UcxSettings::Found>& found, unsigned most) {
    const std::string text = found ? lower_case(found->value) : "";
    if (text.empty() || text == "auto")
        return std::nullopt;
    const bool is_hex = text.starts_with("0x");
    const char* const end = text.data() + text.size();
    unsigned number = 0;
    const auto read =
        std::from_chars(text.data() + (is_hex ? 2 : 0), end, number, is_hex ? 16 : 10);
    if (read.ec != std::errc() || read.ptr != end || number > most)
        fail(found->name, " is \"", found->value, "\", but must be auto or a number from 0 to ",
             most);
    return number;
}

bool is_one_of(const std::optional<UcxSettings::Found>& found,
               std::initializer_list<std::string_view> words) {
    return found && std::ranges::count(words, lower_case(found->value)) != 0;
}

bool is_in_use(const Gid& gid) {
    return std::ranges::any_of(std::span(gid.bytes).last(8), [](Byte each) { return each != 0; });
}

} // namespace

FabricSettings::FabricSettings(const UcxSettings& settings)
    : gid_index(number_of(settings.find("GID_INDEX", {"IB_"}), UINT8_MAX)),
      partition(number_of(for_datagrams(settings, "PKEY"), UINT16_MAX)),
      traffic_class(number_of(for_datagrams(settings, "TRAFFIC_CLASS"), UINT8_MAX)),
      service_level(number_of(for_datagrams(settings, "SL"), 15).value_or(0)),
      hop_limit(number_of(for_datagrams(settings, "HOP_LIMIT"), UINT8_MAX).value_or(UINT8_MAX)),
      is_global(is_one_of(for_datagrams(settings, "IS_GLOBAL"), {"y", "yes", "on", "1"}) ||
                is_one_of(for_datagrams(settings, "ADDR_TYPE"), {"ib_global", "ib_site_local"})) {}

bool Gid::is_ipv4() const {
    constexpr std::array<Byte, 12> kMapped = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::equal(kMapped.begin(), kMapped.end(), bytes.begin());
}

std::size_t choose_gid(std::span<const Gid> table, const FabricSettings& settings) {
    auto rank = [](const Gid& gid) {
        return std::tuple(is_in_use(gid), gid.kind == Gid::Kind::roce_v2, gid.is_ipv4());
    };
    const std::size_t index = settings.gid_index.value_or(
        static_cast<unsigned>(std::ranges::max_element(table, {}, rank) - table.begin()));
    if (index >= table.size() || !is_in_use(table[index]))
        fail("it has no GID with the index ", index, " (check UCX_IB_GID_INDEX)");
    return index;
}

std::size_t choose_pkey(std::span<const std::uint16_t> table, const FabricSettings& settings) {
    auto rank = [&](std::uint16_t pkey) {
        const unsigned partition = pkey & kPartition;
        const bool fits =
            partition != 0 && partition == (settings.partition.value_or(partition) & kPartition);
        return fits ? 1 + ((pkey & kFullMember) != 0 ? 1 : 0) : 0;
    };
    const auto best = std::ranges::max_element(table, {}, rank);
    if (best == table.end() || rank(*best) == 0)
        fail(settings.partition ? "it is not in the partition that UCX_IB_PKEY names"
                                : "it is in no partition");
    return static_cast<std::size_t>(best - table.begin());
}

unsigned traffic_class_for(const Gid& gid, const FabricSettings& settings) {
    return settings.traffic_class.value_or(gid.kind == Gid::Kind::roce_v2 ? kRoceV2TrafficClass
                                                                          : 0);
}

std::optional<PortAddress> PortAddress::decode(ConstBytes encoded) {
    Reader in(encoded);
    if (text_of(in.take_sized()) != kVerbsPort)
        return std::nullopt;
    PortAddress address;
    copy_bytes(in.take(address.gid.bytes.size()), address.gid.bytes.data());
    address.gid.kind = static_cast<Gid::Kind>(in.get<std::uint8_t>());
    address.lid = in.get<std::uint16_t>();
    address.pkey = in.get<std::uint16_t>();
    address.queue_pair = in.get<std::uint32_t>();
    address.qkey = in.get<std::uint32_t>();
    return address;
}

std::vector<Byte> PortAddress::encode() const {
    std::vector<Byte> encoded;
    append_sized(encoded, bytes_of(kVerbsPort));
    encoded.insert(encoded.end(), gid.bytes.begin(), gid.bytes.end());
    append(encoded, static_cast<std::uint8_t>(gid.kind));
    append(encoded, lid);
    append(encoded, pkey);
    append(encoded, queue_pair);
    append(encoded, qkey);
    return encoded;
}

bool PortAddress::shares_subnet_with(const PortAddress& other) const {
    return std::equal(gid.bytes.begin(), gid.bytes.begin() + 8, other.gid.bytes.begin());
}

// EFA's ports have no LID, and no subnets.
bool PortAddress::reaches(const PortAddress& other, const FabricSettings& settings) const {
    const bool is_routed = gid.kind != Gid::Kind::infiniband || lid == 0 || settings.is_global;
    return gid.kind == other.gid.kind && gid.is_ipv4() == other.gid.is_ipv4() &&
           (lid == 0) == (other.lid == 0) && (is_routed || shares_subnet_with(other)) &&
           ((pkey ^ other.pkey) & kPartition) == 0 && ((pkey | other.pkey) & kFullMember) != 0;
}

} // namespace mpisecure::rdma
