#include "keys/key_schedule.h"

namespace mpisecure {
namespace {

// Ranks that were told different nodes would run different collectives, and could get wrong
// results. As members of different worlds, they refuse each other's cards.
std::uint64_t world_of(const Secret& job_secret, const Placement& placement) {
    std::vector<Byte> nodes(placement.nodes.size() * sizeof(std::uint32_t));
    Writer out(nodes);
    for (const int node : placement.nodes)
        out.put(static_cast<std::uint32_t>(node));
    const Digest digest =
        keyed_digest(job_secret, "mpich-secure 3 world", {bytes_of(placement.job_name), nodes});
    return Reader(digest).get<std::uint64_t>();
}

} // namespace

Identity::Identity(Credentials credentials, const Placement& placement, OwnCipher cipher,
                   ConstBytes address, Secret private_key)
    : credentials_(std::move(credentials)), private_key_(std::move(private_key)),
      card_(Card::issue(credentials_.job_secret,
                        {cipher,
                         {world_of(credentials_.job_secret, placement), placement.rank},
                         placement.size,
                         public_key_of(private_key_)},
                        address)) {}

const Secret* Identity::user_key() {
    if (!user_key_ && why_no_user_key_.empty()) {
        try {
            user_key_ = credentials_.read_user_key();
        } catch (const Error& error) {
            why_no_user_key_ = error.what();
        }
    }
    return user_key_ ? &*user_key_ : nullptr;
}

std::vector<Byte> Identity::export_card(const Card& card) {
    const Secret* key = user_key();
    std::vector<Byte> cross_job_card(card.encoded().size() + sizeof(Digest));
    Writer out(cross_job_card);
    out.put(card.encoded());
    out.put(key != nullptr ? card.cross_job_mac(*key) : Digest{});
    return cross_job_card;
}

Card Identity::verify(ConstBytes encoded) const {
    return with_our_cipher(Card::verify(credentials_.job_secret, encoded));
}

Card Identity::verify_cross_job_card(ConstBytes cross_job_card) {
    Reader in(cross_job_card);
    const ConstBytes cross_job_mac = in.take_last(sizeof(Digest));
    const ConstBytes encoded = in.take(in.remaining());
    if (Card::is_of_job(credentials_.job_secret, encoded))
        return verify(encoded);
    const Secret* key = user_key();
    if (key == nullptr)
        throw Malformed("it was altered, or is of another job, and we " + why_no_user_key_);
    Card card = Card::verify_with_mac(*key, encoded, cross_job_mac);
    expect(card.id().world != card_.id().world, "it is of another job, but names our world");
    return with_our_cipher(std::move(card));
}

Card Identity::with_our_cipher(Card card) const {
    if (!card_.cipher_with(card))
        throw Malformed(concat("its cipher is ", name_of(card.cipher()), ", and ours is ",
                               name_of(card_.cipher()),
                               "; give every rank the same MPIR_CVAR_CH4_SECURE_CIPHER"));
    return card;
}

PairKeys Identity::keys_for(const Card& peer) const {
    const Secret& root = peer.of_another_job() ? user_key_.value() : credentials_.job_secret;
    const Secret shared = agree(private_key_, peer.public_key());
    auto key_from = [&](const Card& sender, const Card& receiver) {
        return derive_key(root, "mpich-secure 1 pair",
                          {shared.view(), sender.encoded(), receiver.encoded()});
    };
    return {key_from(card_, peer), key_from(peer, card_)};
}

Secret Identity::handshake_key(const Card& acceptor, bool between_jobs) const {
    return derive_key(between_jobs ? user_key_.value() : credentials_.job_secret,
                      "mpich-secure 1 tcp", {acceptor.encoded()});
}

Secret Identity::datagram_key(const PublicKey& receiver, bool between_jobs) const {
    return derive_key(between_jobs ? user_key_.value() : credentials_.job_secret,
                      "mpich-secure 5 datagram", {receiver});
}

Secret next_key(const Secret& key) {
    return derive_key(key, "mpich-secure 1 rekey");
}

} // namespace mpisecure
