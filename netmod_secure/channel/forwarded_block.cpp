#include "channel/forwarded_block.h"

#include "crypto/traces.h"
#include "keys/key_schedule.h"

namespace mpisecure {
namespace {

std::array<Byte, 24> encode(const BlockLabel& label) {
    std::array<Byte, 24> bytes{};
    Writer out(bytes);
    out.put(label.context);
    out.put(label.operation);
    out.put(label.origin);
    out.put(label.offset);
    return bytes;
}

} // namespace

ForwardedBlock::ForwardedBlock(BlockPool& pool, const ForwardedBlock& sealed)
    : ForwardedBlock(pool, 0) {
    if (sealed.filled_ != sealed.size_)
        fail("internal error: a block reference for a forwarded block that is not sealed");
    copy_bytes(sealed.filled().last<kTagSize>(), bytes_);
    filled_ = size_;
    copy_bytes(sealed.key_.view(), key_.writable().data());
    wipe_traces(kCipherStack);
}

void ForwardedBlock::seal(Provider& provider, Secret& chain, const BlockLabel& label,
                          ConstBytes plaintext) {
    if (filled_ != 0 || plaintext.size() + kTagSize != size_)
        fail("internal error: forwarded block was sealed twice, or to the wrong size");
    key_ = derive_key(chain, "mpich-secure 1 cargo");
    chain = next_key(chain);
    provider.seal({key_.view(), {}, encode(label), plaintext}, bytes_,
                  Bytes(bytes_, size_).last<kTagSize>());
    provider.forget(key_.view());
    filled_ = size_;
}

bool ForwardedBlock::open(Provider& provider, const BlockLabel& label, Bytes plaintext,
                          ConstBytes in_shared_block) const {
    if (filled_ != size_)
        fail("internal error: forwarded block was opened early");
    const ConstBytes ciphertext =
        size_ == kTagSize ? in_shared_block : filled().first(size_ - kTagSize);
    if (plaintext.size() != ciphertext.size())
        fail("internal error: forwarded block was opened to the wrong size");
    const bool authentic = provider.open({key_.view(), {}, encode(label), ciphertext},
                                         filled().last<kTagSize>(), plaintext.data());
    provider.forget(key_.view());
    return authentic;
}

} // namespace mpisecure
