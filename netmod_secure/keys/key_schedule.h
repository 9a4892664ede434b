// From the job secret to the key of one direction of one pair. See doc/protocol.md.
#pragma once

#include "keys/card.h"
#include "keys/secret_source.h"

#include <functional>
#include <optional>
#include <string>

namespace mpisecure {

// Where this process stands in its job, as the process manager tells it.
struct Placement {
    std::string job_name;
    std::uint32_t rank = 0;
    std::uint32_t size = 1;
    std::uint32_t ranks_on_host = 1;
    bool spawned = false;
    std::uint32_t rank_on_host = 0;
    std::uint32_t first_rank_on_host = 0;
    std::vector<int> nodes{}; // by rank
};

struct Credentials {
    Secret job_secret;
    // Reads the key file, or fails. Only a process that meets another world calls it.
    std::function<Secret()> read_user_key;
    SecretSource source = SecretSource::random;
};

struct PairKeys {
    Secret sending;
    Secret receiving;
};

// This process's secrets, and the card that goes with them.
class Identity {
  public:
    Identity(Credentials credentials, const Placement& placement, OwnCipher cipher,
             ConstBytes address, Secret private_key = Secret::random());

    [[nodiscard]] const Card& card() const { return card_; }
    [[nodiscard]] SecretSource secret_source() const { return credentials_.source; }
    [[nodiscard]] bool in_forked_child() const { return !private_key_.alive(); }

    // Null, and `why_no_user_key` says why, if there is no usable key file.
    const Secret* user_key();
    [[nodiscard]] bool has_read_user_key() const { return user_key_.has_value(); }
    [[nodiscard]] const std::string& why_no_user_key() const { return why_no_user_key_; }

    // The card, and our cross-job MAC for it: zeros without a key file, which only its own job
    // accepts.
    std::vector<Byte> export_card(const Card& card);

    // Both throw Malformed, with the reason, unless we can talk to that process.
    [[nodiscard]] Card verify(ConstBytes encoded) const;
    Card verify_cross_job_card(ConstBytes cross_job_card);

    // Once for each card: the same card gives the same keys, and nonces start at zero.
    [[nodiscard]] PairKeys keys_for(const Card& peer) const;

    // What a process must hold to open a TCP connection to the card's owner. Between jobs it
    // comes from the user's key, which must have been read.
    [[nodiscard]] Secret handshake_key(const Card& acceptor, bool between_jobs) const;

    // The same for a datagram to the owner of that public key.
    [[nodiscard]] Secret datagram_key(const PublicKey& receiver, bool between_jobs) const;

    // What only the processes of this job can compute.
    [[nodiscard]] Digest job_digest(std::string_view label,
                                    std::initializer_list<ConstBytes> parts) const {
        return keyed_digest(credentials_.job_secret, label, parts);
    }

  private:
    [[nodiscard]] Card with_our_cipher(Card card) const;

    Credentials credentials_;
    Secret private_key_;
    Card card_;
    std::optional<Secret> user_key_;
    std::string why_no_user_key_;
};

// One step of the ratchet. The result does not reveal the key that it came from.
Secret next_key(const Secret& key);

} // namespace mpisecure
