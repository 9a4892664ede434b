#include "protocol/peer_table.h"

#include "crypto/providers.h"

namespace mpisecure {

Peer& PeerTable::of_cross_job_card(ConstBytes cross_job_card) {
    return admit(identity_.verify_cross_job_card(cross_job_card));
}

[[gnu::noinline]] Peer* PeerTable::other_sender_of(const RecordHeader& header) {
    if (header.sender.world == identity_.card().id().world) {
        expect(header.sender.rank < ranks_.size(), "the job has no such rank");
        expect(fetching_, "the job has ended");
        return nullptr;
    }
    if (Peer* known = find_foreign(header.sender))
        return known;
    expect(!header.card.empty(), "it names an unknown job");
    Card card = identity_.verify_cross_job_card(header.card);
    expect(card.id() == header.sender, "it carries another process's card");
    return &admit(std::move(card));
}

const Card& PeerTable::card_of(Peer& peer) {
    if (!peer.card.card_ && !fetching_)
        fail("cannot reach ", name_of(peer), ": the job has ended");
    return peer.card.card_ ? *peer.card.card_ : *contact(peer.id.rank).card.card_;
}

Peer& PeerTable::contact(std::uint32_t rank) {
    const Card& own = identity_.card();
    if (rank >= ranks_.size())
        fail("internal error: the job has no rank ", rank);
    try {
        Card card = rank == own.id().rank ? own : identity_.verify(upcalls_.fetch_card(rank));
        expect(card.id().rank == rank, "it is another process's");
        expect(card.id().world == own.id().world, "it is of another world, or these two ranks were "
                                                  "told different hosts for the job's ranks");
        return admit(std::move(card));
    } catch (const Malformed& reason) {
        fail("authentication failed for the card of rank ", rank, " at rank ", own.id().rank, ": ",
             reason.what());
    }
}

Peer& PeerTable::admit(Card card) {
    const Card& own = identity_.card();
    const bool ours = card.id().world == own.id().world;
    expect(!ours || card.world_size() == own.world_size(), "it gives another job size");
    const ProcessId id = card.id();
    if (Peer* known = find(id)) {
        auto& kept = known->card.card_;
        expect(kept ? std::ranges::equal(kept->encoded(), card.encoded())
                    : !card.of_another_job() && known->card.fingerprint_ == card.authenticator(),
               "that process already has another card");
        if (!kept)
            kept = std::make_unique<Card>(std::move(card));
        return *known;
    }
    Provider& provider = provider_for(own.cipher_with(card).value());
    PairKeys keys = identity_.keys_for(card);
    auto peer =
        std::make_unique<Peer>(std::move(card), std::move(keys), provider, own.id(), limits_);
    contacted_.push_back(peer.get());
    ++counters_.peers;
    return *((ours ? ranks_[id.rank] : foreign_[id]) = std::move(peer));
}

Provider& PeerTable::provider_for(Cipher cipher) {
    if (cipher == provider_.cipher())
        return provider_;
    auto& lesser = lesser_providers_[cipher];
    return *(lesser ? lesser : lesser = choose_provider(library_, cipher));
}

Peer* PeerTable::find_foreign(ProcessId id) const {
    const auto known = foreign_.find(id);
    return known != foreign_.end() ? known->second.get() : nullptr;
}

} // namespace mpisecure
