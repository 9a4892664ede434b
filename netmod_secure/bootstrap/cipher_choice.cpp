#include "bootstrap/cipher_choice.h"

#include "bootstrap/upcalls.h"
#include "keys/card_store.h"
#include "keys/cipher_vote.h"

namespace mpisecure {
namespace {

constexpr const char* kResultKey = "secure-cipher";

std::string vote_key(std::uint32_t rank) {
    return concat("secure-vote-", rank);
}

std::string get(std::uint32_t rank, const std::string& key) {
    StoredValue value{};
    if (!mpisecure_upcall_get(rank, key.c_str(), value.data(), value.size()) || value[0] == 0)
        fail("rank ", rank,
             " has no vote on the cipher; give every rank the same MPIR_CVAR_CH4_SECURE_CIPHER");
    return value.data();
}

void check(bool done) {
    if (!done)
        fail("the process manager failed in the vote on the cipher");
}

// Rank 0 counts the votes. The others make sure that the rank before them has voted, since they
// would wait for ever for a rank that has another setting.
Cipher take_vote(const CipherVote& ballot, const Placement& placement, Cipher own) {
    check(mpisecure_upcall_put(vote_key(placement.rank).c_str(), ballot.vote(own).c_str()) &&
          mpisecure_upcall_barrier());
    if (placement.rank == 0) {
        Cipher result = own;
        for (std::uint32_t rank = 1; rank < placement.size; ++rank)
            result = std::min(result, ballot.read_vote(rank, get(rank, vote_key(rank))));
        check(mpisecure_upcall_put(kResultKey, ballot.result(result).c_str()));
    } else {
        get(placement.rank - 1, vote_key(placement.rank - 1));
    }
    check(mpisecure_upcall_barrier());
    return ballot.read_result(get(0, kResultKey));
}

} // namespace

CipherChoice choose_cipher(const Settings& settings, const Secret& job_secret,
                           const Placement& placement) try {
    if (!settings.cipher_is_auto)
        return {settings.cipher};
    const CipherVote ballot(job_secret, placement);
    Cipher cipher = settings.cipher;
    // Whoever hides or forges this name only makes the two worlds refuse each other's cards.
    for (const Cipher parents : {Cipher::aes256gcm, Cipher::chacha20poly1305})
        if (StoredValue unused{};
            placement.spawned && placement.rank == 0 &&
            mpisecure_upcall_look_up(ballot.name_for_children(parents).c_str(), unused.data(),
                                     unused.size()))
            cipher = std::min(cipher, parents);
    if (placement.size > 1)
        cipher = take_vote(ballot, placement, cipher);
    return {cipher, cipher == kAutomaticCiphers.back() ? "" : ballot.name_for_children(cipher)};
} catch (const Malformed& reason) {
    fail("authentication failed for a vote on the cipher: ", reason.what());
}

} // namespace mpisecure
