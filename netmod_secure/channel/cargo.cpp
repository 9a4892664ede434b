#include "channel/cargo.h"

#include "crypto/traces.h"
#include "keys/key_schedule.h"

namespace mpisecure {
namespace {

std::array<Byte, 24> encode(const CargoLabel& label) {
    std::array<Byte, 24> bytes{};
    Writer out(bytes);
    out.put(label.context);
    out.put(label.operation);
    out.put(label.origin);
    out.put(label.offset);
    return bytes;
}

} // namespace

Cargo::Cargo(BlockPool& pool, const Cargo& sealed) : Cargo(pool, 0) {
    if (sealed.filled_ != sealed.size_)
        fail("internal error: a ticket for cargo that is not sealed");
    copy_bytes(sealed.filled().last<kTagSize>(), bytes_);
    filled_ = size_;
    copy_bytes(sealed.key_.view(), key_.writable().data());
    wipe_traces(kCipherStack);
}

void Cargo::seal(Provider& provider, Secret& chain, const CargoLabel& label, ConstBytes plaintext) {
    if (filled_ != 0 || plaintext.size() + kTagSize != size_)
        fail("internal error: cargo was sealed twice, or to the wrong size");
    key_ = derive_key(chain, "mpich-secure 1 cargo");
    chain = next_key(chain);
    provider.seal({key_.view(), {}, encode(label), plaintext}, bytes_,
                  Bytes(bytes_, size_).last<kTagSize>());
    provider.forget(key_.view());
    filled_ = size_;
}

bool Cargo::open(Provider& provider, const CargoLabel& label, Bytes plaintext,
                 ConstBytes shelved) const {
    if (filled_ != size_)
        fail("internal error: cargo was opened early");
    const ConstBytes ciphertext = size_ == kTagSize ? shelved : filled().first(size_ - kTagSize);
    if (plaintext.size() != ciphertext.size())
        fail("internal error: cargo was opened to the wrong size");
    const bool authentic = provider.open({key_.view(), {}, encode(label), ciphertext},
                                         filled().last<kTagSize>(), plaintext.data());
    provider.forget(key_.view());
    return authentic;
}

} // namespace mpisecure
