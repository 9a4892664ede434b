#pragma once

#include "link/rdma/connected/uct_interface.h"

namespace mpisecure::rdma {

// UCT's own addresses, after the name of their transport. They reach UCT only from a card or an
// authenticated datagram.
struct UctAddress {
    // These two throw Malformed.
    static bool is_of(std::string_view transport, ConstBytes encoded);
    static UctAddress decode(ConstBytes encoded);
    [[nodiscard]] std::vector<Byte> encode() const;

    [[nodiscard]] const uct_device_addr_t* of_device() const {
        return reinterpret_cast<const uct_device_addr_t*>(device.data());
    }
    [[nodiscard]] const uct_iface_addr_t* of_interface() const {
        return reinterpret_cast<const uct_iface_addr_t*>(interface.data());
    }

    ConstBytes transport;
    ConstBytes device;
    ConstBytes interface;
    ConstBytes endpoint;
};

// On an adapter, it is a queue pair, and the adapter has shown that it grants no remote access.
class UctEndpoint final : public Connection {
  public:
    // Fails with the cause.
    UctEndpoint(UctInterface& interface, UctInterface::Handler handler);
    ~UctEndpoint() override;

    [[nodiscard]] std::vector<Byte> address() const override {
        return interface_.address(address_);
    }
    void connect(ConstBytes address) override;
    bool send(std::uint64_t prefix, ConstBytes bytes, const RecordBuffer& record) override;
    [[nodiscard]] bool has_failed() const override { return failure() != nullptr; }

    // False if there is no room. UCT copies the bytes.
    bool send_copy(std::uint64_t prefix, ConstBytes bytes);
    // Until connect() has succeeded, there is no way.
    [[nodiscard]] const char* failure() const {
        return handle_ ? handle_->failure : "UCX finds no way there";
    }

  private:
    bool was_sent(ucs_status_t status) {
        if (status < UCS_OK && status != UCS_ERR_NO_RESOURCE) [[unlikely]]
            handle_->failure = interface_.uct_.ucs_status_string(status);
        return status != UCS_ERR_NO_RESOURCE;
    }

    UctInterface& interface_;
    UctInterface::Handler handler_;
    std::vector<Byte> address_;
    std::shared_ptr<UctInterface::Handle> handle_;
};

} // namespace mpisecure::rdma
