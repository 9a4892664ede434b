#include "keys/cipher_vote.h"

namespace mpisecure {
namespace {

template <class TextFor>
Cipher cipher_in(const std::string& text, TextFor text_for) {
    for (const Cipher cipher : kAutomaticCiphers)
        if (equal_in_constant_time(bytes_of(text), bytes_of(text_for(cipher))))
            return cipher;
    throw Malformed("it was altered, or made with another job secret. Under srun, that means that "
                    "the key files differ");
}

} // namespace

std::string CipherVote::vote_of(std::uint32_t rank, Cipher cipher) const {
    return hex_of(keyed_digest(
        job_secret_, "mpich-secure 2 cipher vote",
        {bytes_of(placement_.job_name), bytes_of(concat(rank)), bytes_of(name_of(cipher))}));
}

std::string CipherVote::result(Cipher cipher) const {
    return hex_of(keyed_digest(job_secret_, "mpich-secure 2 cipher result",
                               {bytes_of(placement_.job_name), bytes_of(concat(placement_.size)),
                                bytes_of(name_of(cipher))}));
}

Cipher CipherVote::read_vote(std::uint32_t rank, const std::string& text) const {
    return cipher_in(text, [&](Cipher cipher) { return vote_of(rank, cipher); });
}

Cipher CipherVote::read_result(const std::string& text) const {
    return cipher_in(text, [this](Cipher cipher) { return result(cipher); });
}

std::string CipherVote::name_for_children(Cipher cipher) const {
    const Digest digest = keyed_digest(job_secret_, "mpich-secure 5 cipher of the parent",
                                       {bytes_of(name_of(cipher))});
    return "secure-cipher-" + hex_of(ConstBytes(digest).first(16));
}

} // namespace mpisecure
