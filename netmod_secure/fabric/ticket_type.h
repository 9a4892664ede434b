// Lets a record be written straight into a transport's segment, which saves a copy.
#pragma once

#include "fabric/fabric.h"
#include "fabric/ucx_worker.h"

#include <utility>

namespace mpisecure {

inline void write_to_buffer(Fabric::Ticket& ticket) {
    if (OutgoingRecord* record = std::exchange(ticket.unwritten, nullptr)) {
        record->write_to(ticket.buffer);
        ticket.buffered = true;
    }
}

inline void write_piece(Fabric::Ticket& ticket, std::size_t offset, Bytes piece) {
    if (ticket.unwritten != nullptr && piece.size() == ticket.buffer.size()) {
        std::exchange(ticket.unwritten, nullptr)->write_to(piece);
        return;
    }
    write_to_buffer(ticket);
    if (!ticket.buffered)
        fail("UCX asked again for a record that it had taken");
    copy_bytes(ticket.buffer.subspan(offset, piece.size()), piece.data());
}

// A UCX datatype whose one element is a ticket, and which packs to its record.
class TicketType : NonCopyable {
  public:
    explicit TicketType(decltype(ucp_generic_dt_ops_t::pack) pack) {
        ucp_generic_dt_ops_t operations{};
        operations.start_pack = [](void* /*context*/, const void* ticket, std::size_t /*count*/) {
            return const_cast<void*>(ticket);
        };
        operations.packed_size = [](void* ticket) {
            return static_cast<Fabric::Ticket*>(ticket)->buffer.size();
        };
        operations.pack = pack;
        operations.finish = [](void* /*ticket*/) {};
        check_ucx(ucp_dt_create_generic(&operations, nullptr, &type_), "make a datatype");
    }
    ~TicketType() { ucp_dt_destroy(type_); }

    [[nodiscard]] ucp_datatype_t get() const { return type_; }

  private:
    ucp_datatype_t type_{};
};

} // namespace mpisecure
