#include "channel/cargo.h"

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

void Cargo::seal(Provider& provider, Secret& chain, const CargoLabel& label, ConstBytes plaintext) {
    if (filled_ != 0 || plaintext.size() + kTagSize != size_)
        fail("internal error: cargo was sealed twice, or to the wrong size");
    key_ = derive_key(chain, "mpich-secure 1 cargo");
    chain = next_key(chain);
    provider.seal({key_.view(), {}, encode(label), plaintext}, bytes_.get(),
                  Bytes(bytes_.get(), size_).last<kTagSize>());
    provider.forget(key_.view());
    filled_ = size_;
}

bool Cargo::open(Provider& provider, const CargoLabel& label, Bytes plaintext) const {
    if (filled_ != size_ || plaintext.size() + kTagSize != size_)
        fail("internal error: cargo was opened early, or to the wrong size");
    const bool authentic =
        provider.open({key_.view(), {}, encode(label), filled().first(plaintext.size())},
                      filled().last<kTagSize>(), plaintext.data());
    provider.forget(key_.view());
    return authentic;
}

} // namespace mpisecure
