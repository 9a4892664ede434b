#pragma once

#include "link/rdma/rdma_link.h"

namespace mpisecure::rdma {

// Gives connections to the pairs that exchange most, up to a bound. The two ends agree on one in
// control records, which are authenticated and in order. See doc/protocol.md.
class ConnectionTable : NonCopyable {
  public:
    static constexpr std::size_t kLargest = 16384;

    ConnectionTable(Hub& hub, std::size_t bound) : hub_(hub), bound_(bound) {}

    // Of an established connection, or else null. The id is not authenticated.
    [[nodiscard]] RdmaLink* link_of(std::uint32_t id) const {
        const PairConnection* found =
            id % kLargest < slots_.size() ? slots_[id % kLargest].get() : nullptr;
        return found != nullptr && found->id == id && found->peers_id != 0 ? &found->link : nullptr;
    }

    // For every RdmaLink::kRecordsPerEvent records.
    void note_traffic(RdmaLink& link, bool was_sent);
    void on_control(RdmaLink& link, ConstBytes control);
    void on_loss(RdmaLink& link);
    void close_all(const std::string& why);
    // The peer acknowledges it, and does nothing else.
    static void send_keepalive(RdmaLink& link);

  private:
    enum class Control : std::uint8_t { keepalive, offer, accept, close };

    unsigned score_of(RdmaLink& link) const;
    bool find_room(RdmaLink& link);
    void open(RdmaLink& link, std::size_t rail);
    void establish(PairConnection& connection, std::uint32_t peers_id, Reader& in);
    void send_endpoint(std::vector<Byte> control, const PairConnection& connection) const;
    void offer(RdmaLink& link);
    void on_offer(RdmaLink& link, std::uint32_t peers_id, Reader& in);
    void on_close(RdmaLink& link, std::uint32_t peers_id, Reader& in);
    void close(RdmaLink& link, std::uint32_t peers_id, const std::string& why, bool for_good);
    bool drop(RdmaLink& link);

    Hub& hub_;
    std::size_t bound_;
    std::vector<std::unique_ptr<PairConnection>> slots_;
    std::size_t open_ = 0;
    std::uint32_t opened_ = 0;
    std::size_t notes_ = 0;
    std::uint16_t epoch_ = 0; // every score halves with each
};

} // namespace mpisecure::rdma
