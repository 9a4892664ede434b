#include "channel/forwarded_block.h"

#include "crypto/traces.h"
#include "keys/key_schedule.h"

#include <utility>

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

Bytes ForwardedBlock::extend(std::size_t size) {
    if (!shared_ && !own_)
        own_ = pool_.take(size_);
    const Bytes all = shared_ ? shared_->bytes() : Bytes(own_.get(), size_);
    filled_ = all.first(filled_.size() + size);
    return all.first(filled_.size()).last(size);
}

void ForwardedBlock::take_key(Secret& chain) {
    if (!filled_.empty() || !unsealed_.empty())
        fail("internal error: a forwarded block was given a second key");
    key_ = derive_key(chain, "mpich-secure 2 forwarded block");
    chain = next_key(chain);
    unsealed_ = extend(size_);
    filled_ = {};
}

void ForwardedBlock::seal(Provider& provider, const BlockLabel& label, ConstBytes plaintext) {
    const Bytes bytes = std::exchange(unsealed_, {});
    if (plaintext.size() + provider.tag_size() != bytes.size())
        fail("internal error: a forwarded block was sealed twice, or to the wrong size");
    filled_ = bytes;
    provider.seal({key_.view(), {}, encode(label), plaintext}, bytes.data(),
                  bytes.last(provider.tag_size()));
}

bool ForwardedBlock::open(Provider& provider, const BlockLabel& label, Bytes plaintext) const {
    if (filled_.size() != size_ || plaintext.size() + provider.tag_size() != size_)
        fail("internal error: a forwarded block was opened early, or to the wrong size");
    return provider.open({key_.view(), {}, encode(label), filled_.first(plaintext.size())},
                         filled_.last(provider.tag_size()), plaintext.data());
}

} // namespace mpisecure
