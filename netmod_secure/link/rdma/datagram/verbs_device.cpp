#include "link/rdma/datagram/verbs_device.h"

#include "base/text.h"

#include <arpa/inet.h>

namespace mpisecure::rdma {
namespace {

void check_verbs(int error, const char* action) {
    if (error != 0)
        fail("cannot ", action, ": ", std::strerror(error));
}

ibv_context* open_adapter(std::string_view name) {
    int count = 0;
    const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
        ibv_get_device_list(&count), ibv_free_device_list);
    for (int index = 0; devices && index < count; ++index)
        if (name == ibv_get_device_name(devices.get()[index]))
            return ibv_open_device(devices.get()[index]);
    fail("libibverbs has no driver for it, or cannot see /dev/infiniband");
}

} // namespace

VerbsDevice::VerbsDevice(const std::string& name, const FabricSettings& settings)
    : settings_(settings) {
    std::string_view rest = name;
    const std::string_view adapter = take_until(rest, ':');
    port_ = number_in<std::uint8_t>(rest).value_or(1);
    // Otherwise a fork would part an older kernel's adapter from the pages that it was given.
    ibv_fork_init();
    context_ = owned(open_adapter(adapter), ibv_close_device, "open it");
    domain_ = owned(ibv_alloc_pd(context()), ibv_dealloc_pd, "make a protection domain");
    ibv_port_attr port{};
    check_verbs(ibv_query_device(context(), &limits_), "query it");
    check_verbs(ibv_query_port(context(), port_, &port), "query it");
    mtu_ = std::size_t{128} << std::clamp(port.active_mtu, IBV_MTU_256, IBV_MTU_4096);
    find_place(port);
}

void VerbsDevice::find_place(const ibv_port_attr& port) {
    std::vector<Gid> gids(static_cast<std::size_t>(std::clamp(port.gid_tbl_len, 0, 256)));
    for (std::uint32_t index = 0; index < gids.size(); ++index) {
        ibv_gid_entry entry{};
        if (ibv_query_gid_ex(context(), port_, index, &entry, 0) != 0)
            continue;
        std::ranges::copy(entry.gid.raw, gids[index].bytes.begin());
        gids[index].kind = entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? Gid::Kind::roce_v2
                           : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? Gid::Kind::roce_v1
                                                                    : Gid::Kind::infiniband;
    }
    gid_index_ = choose_gid(gids, settings_);
    address_.gid = gids[gid_index_];
    address_.pkey = UINT16_MAX; // the default partition, and the only one outside InfiniBand
    if (port.link_layer != IBV_LINK_LAYER_INFINIBAND)
        return;
    std::vector<std::uint16_t> pkeys(port.pkey_tbl_len);
    for (std::size_t index = 0; index < pkeys.size(); ++index)
        if (__be16 pkey = 0; ibv_query_pkey(context(), port_, static_cast<int>(index), &pkey) == 0)
            pkeys[index] = ntohs(pkey);
    pkey_index_ = choose_pkey(pkeys, settings_);
    address_.pkey = pkeys[pkey_index_];
    address_.lid = port.lid;
}

void VerbsDevice::make_ready(ibv_qp* queue_pair, std::uint32_t qkey) const {
    ibv_qp_attr attributes{};
    attributes.pkey_index = static_cast<std::uint16_t>(pkey_index_);
    attributes.port_num = port_;
    attributes.qkey = qkey;
    auto move_to = [&](ibv_qp_state state, int more) {
        attributes.qp_state = state;
        check_verbs(ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | more),
                    "start a queue pair");
    };
    if (queue_pair->state != IBV_QPS_RESET)
        move_to(IBV_QPS_RESET, 0);
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    move_to(IBV_QPS_RTR, 0);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

ibv_ah* VerbsDevice::make_handle(const PortAddress& peer) const {
    ibv_ah_attr way{};
    way.port_num = port_;
    way.sl = static_cast<std::uint8_t>(settings_.service_level);
    way.dlid = peer.lid;
    way.is_global = peer.lid == 0 || settings_.is_global ? 1 : 0;
    std::ranges::copy(peer.gid.bytes, way.grh.dgid.raw);
    way.grh.sgid_index = static_cast<std::uint8_t>(gid_index_);
    way.grh.hop_limit = static_cast<std::uint8_t>(settings_.hop_limit);
    way.grh.traffic_class = static_cast<std::uint8_t>(traffic_class_for(address_.gid, settings_));
    return ibv_create_ah(domain(), &way);
}

} // namespace mpisecure::rdma
