#pragma once

#include "keys/key_schedule.h"
#include "protocol/counters.h"
#include "protocol/peer.h"
#include "protocol/upcalls.h"
#include "settings/settings.h"

#include <map>

namespace mpisecure {

// Finds peers, and makes each at first contact. One never contacted costs a pointer.
class PeerTable : NonCopyable {
  public:
    PeerTable(Identity& identity, Provider& provider, const Settings& settings, Upcalls& upcalls,
              Counters& counters)
        : identity_(identity), provider_(provider),
          library_(settings.provider), limits_{settings.rekey_bytes, settings.rekey_records},
          upcalls_(upcalls), counters_(counters), ranks_(identity.card().world_size()) {}

    [[nodiscard]] ProcessId own_id() const { return identity_.card().id(); }

    [[nodiscard]] Peer* find(std::uint32_t rank) const {
        return rank < ranks_.size() ? ranks_[rank].get() : nullptr;
    }

    [[nodiscard]] Peer* find(ProcessId id) const {
        return id.world == identity_.card().id().world ? find(id.rank) : find_foreign(id);
    }

    Peer& of_rank(std::uint32_t rank) {
        Peer* known = find(rank);
        return known != nullptr ? *known : contact(rank);
    }

    // These throw Malformed if no such peer can be known.
    Peer& of_cross_job_card(ConstBytes cross_job_card);
    // Null for a rank of our own world that has not been contacted.
    Peer* sender_of(const RecordHeader& header) {
        Peer* known =
            header.sender.world == identity_.card().id().world ? find(header.sender.rank) : nullptr;
        return known != nullptr ? known : other_sender_of(header);
    }

    // A card is larger than all else of its peer, and seldom needed again. Those of our own
    // world can be dropped, and are then fetched anew.
    const Card& card_of(Peer& peer);
    static void drop_card(Peer& peer) {
        if (!peer.foreign)
            peer.card.card_.reset();
    }

    // After the job's end the process manager is in use by another thread.
    void stop_fetching() { fetching_ = false; }

    [[nodiscard]] const std::vector<Peer*>& contacted() const { return contacted_; }

    template <class Visit>
    void for_each_foreign(Visit visit) {
        for (auto& [id, peer] : foreign_)
            visit(*peer);
    }

  private:
    [[nodiscard]] Peer* find_foreign(ProcessId id) const;
    Peer* other_sender_of(const RecordHeader& header);
    Peer& contact(std::uint32_t rank);
    Peer& admit(Card card);
    Provider& provider_for(Cipher cipher);

    Identity& identity_;
    Provider& provider_;
    std::string library_;
    std::map<Cipher, std::unique_ptr<Provider>> lesser_providers_; // for other worlds
    RekeyLimits limits_;
    Upcalls& upcalls_;
    Counters& counters_;
    bool fetching_ = true;
    std::vector<std::unique_ptr<Peer>> ranks_;
    std::map<ProcessId, std::unique_ptr<Peer>> foreign_;
    std::vector<Peer*> contacted_;
};

} // namespace mpisecure
