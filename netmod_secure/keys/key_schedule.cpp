#include "keys/key_schedule.h"

namespace mpisecure {
namespace {

std::uint64_t world_of(const Secret& job_secret, std::string_view job_name) {
    const Digest digest = keyed_digest(job_secret, "mpich-secure 1 world", {bytes_of(job_name)});
    return Reader(digest).get<std::uint64_t>();
}

} // namespace

Identity::Identity(Secret job_secret, const Placement& placement, ConstBytes address,
                   Secret private_key)
    : job_secret_(std::move(job_secret)), private_key_(std::move(private_key)),
      card_(Card::issue(job_secret_, {world_of(job_secret_, placement.job_name), placement.rank},
                        placement.size, public_key_of(private_key_), address)) {}

PairKeys Identity::keys_for(const Card& peer) const {
    const Secret shared = agree(private_key_, peer.public_key());
    auto key_from = [&](const Card& sender, const Card& receiver) {
        return derive_key(job_secret_, "mpich-secure 1 pair",
                          {shared.view(), sender.encoded(), receiver.encoded()});
    };
    return {key_from(card_, peer), key_from(peer, card_)};
}

Secret next_key(const Secret& key) {
    return derive_key(key, "mpich-secure 1 rekey");
}

} // namespace mpisecure
