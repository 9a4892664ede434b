#include "link/rdma/connected/uct_endpoint.h"

#include "base/text.h"

namespace mpisecure::rdma {
namespace {

// Below this, a copy costs less than the adapter's second fetch.
constexpr std::size_t kLeastZeroCopy = kKiB;

} // namespace

bool UctAddress::is_of(std::string_view transport, ConstBytes encoded) {
    return text_of(Reader(encoded).take_sized()) == transport;
}

UctAddress UctAddress::decode(ConstBytes encoded) {
    Reader in(encoded);
    return {in.take_sized(), in.take_sized(), in.take_sized(), in.take_sized()};
}

std::vector<Byte> UctAddress::encode() const {
    std::vector<Byte> encoded;
    for (const ConstBytes field : {transport, device, interface, endpoint})
        append_sized(encoded, field);
    return encoded;
}

UctEndpoint::UctEndpoint(UctInterface& interface, UctInterface::Handler handler)
    : interface_(interface), handler_(handler) {
    if (!interface.connects_to_interfaces()) {
        const AccessFilter* filter = interface.domain_->filter();
        if (filter == nullptr)
            fail("UCX's ", interface.resource_.transport, " is not an adapter's");
        handle_ = std::make_shared<UctInterface::Handle>(interface, uct_ep_params_t{});
        address_.resize(interface.about_.ep_addr_len);
        interface.uct_.check(
            interface.uct_.uct_ep_get_address(handle_->endpoint,
                                              reinterpret_cast<uct_ep_addr_t*>(address_.data())),
            "give its address");
        // Nothing can reach it yet.
        filter->check_queue_pair(address_, false);
    }
    interface.connections_ += handler == UctInterface::segment ? 1 : 0;
}

UctEndpoint::~UctEndpoint() {
    if (!interface_.connects_to_interfaces())
        interface_.close(std::move(handle_));
    interface_.connections_ -= handler_ == UctInterface::segment ? 1 : 0;
}

void UctEndpoint::connect(ConstBytes address) {
    if (!interface_.reaches(address))
        fail("UCX finds no way from ", interface_.name(), " to the peer's transport");
    if (interface_.connects_to_interfaces()) {
        handle_ = interface_.handle_to(address);
        return;
    }
    const UctAddress peer = UctAddress::decode(address);
    interface_.uct_.check(interface_.uct_.uct_ep_connect_to_ep(
                              handle_->endpoint, peer.of_device(),
                              reinterpret_cast<const uct_ep_addr_t*>(peer.endpoint.data())),
                          "connect");
    interface_.domain_->filter()->check_queue_pair(address_, true);
}

// What a failed endpoint is given is lost. The link finds out at its next timer.
bool UctEndpoint::send_copy(std::uint64_t prefix, ConstBytes bytes) {
    if (has_failed()) [[unlikely]]
        return true;
    prefix = little_endian(prefix);
    if (sizeof prefix + bytes.size() <= interface_.about_.cap.am.max_short)
        return was_sent(uct_ep_am_short(handle_->endpoint, handler_, prefix, bytes.data(),
                                        static_cast<unsigned>(bytes.size())));
    std::pair parts(bytes_at(&prefix, sizeof prefix), bytes);
    const ssize_t packed = uct_ep_am_bcopy(
        handle_->endpoint, handler_,
        [](void* room, void* argument) {
            const auto& [first, second] = *static_cast<decltype(parts)*>(argument);
            copy_bytes(first, static_cast<Byte*>(room));
            copy_bytes(second, static_cast<Byte*>(room) + first.size());
            return first.size() + second.size();
        },
        &parts, 0);
    return was_sent(packed < 0 ? static_cast<ucs_status_t>(packed) : UCS_OK);
}

// It asks for no completion: the peer's acknowledgement shows that the adapter has finished.
bool UctEndpoint::send(std::uint64_t prefix, ConstBytes bytes, const RecordBuffer& record) {
    const auto& limits = interface_.about_.cap.am;
    if (bytes.size() < kLeastZeroCopy || has_failed() || bytes.size() < limits.min_zcopy ||
        sizeof prefix + bytes.size() > limits.max_zcopy || sizeof prefix > limits.max_hdr)
        return send_copy(prefix, bytes);
    uct_mem_h registration = interface_.registration_of(*record.chunk);
    if (registration == nullptr)
        return send_copy(prefix, bytes);
    const uct_iov_t piece{record.start + (bytes.data() - record.start), bytes.size(), registration,
                          0, 1};
    prefix = little_endian(prefix);
    return was_sent(uct_ep_am_zcopy(handle_->endpoint, handler_, &prefix, sizeof prefix, &piece, 1,
                                    0, nullptr));
}

} // namespace mpisecure::rdma
