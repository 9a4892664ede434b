#include "keys/card_cache.h"

#include "keys/card.h"

#include <sys/mman.h>

namespace mpisecure {
namespace {

constexpr const char* kCardCacheLabel = "secure-cards";

} // namespace

CardCache::CardCache(std::uint32_t world_size)
    : CardCache(world_size, make_memory_file(kCardCacheLabel,
                                             {index_size(world_size),
                                              index_size(world_size) + world_size * kMaxCardSize},
                                             random_number())) {}

CardCache::CardCache(std::uint32_t world_size, const MemoryFileAddress& address)
    : CardCache(world_size, open_memory_file(kCardCacheLabel, address)) {}

CardCache::CardCache(std::uint32_t world_size, Descriptor file)
    : file_(std::move(file)), capacity_(std::min(size_of(file_), file_size_limit())) {
    static_assert(kMaxCardSize < 1U << kSizeBits);
    if (size_of(file_) < index_size(world_size))
        fail("the cache of cards is of a smaller job");
    void* start =
        mmap(nullptr, index_size(world_size), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (start == MAP_FAILED)
        fail(std::strerror(errno));
    words_ = {static_cast<std::atomic<std::uint64_t>*>(start), kFirstRank + world_size};
}

CardCache::~CardCache() {
    munmap(words_.data(), words_.size_bytes());
}

std::vector<Byte> CardCache::find(std::uint32_t rank) const {
    const std::uint64_t place = words_[kFirstRank + rank].load(std::memory_order_acquire);
    std::vector<Byte> card(place % (1U << kSizeBits));
    if (card.empty() || std::cmp_not_equal(pread(file_.get(), card.data(), card.size(),
                                                 static_cast<off_t>(place >> kSizeBits)),
                                           card.size()))
        return {};
    return card;
}

void CardCache::add(std::uint32_t rank, ConstBytes card) {
    const std::uint64_t offset = words_.size_bytes() + words_[kBytesOfCards].fetch_add(card.size());
    if (card.size() <= kMaxCardSize && offset + card.size() <= capacity_ &&
        std::cmp_equal(pwrite(file_.get(), card.data(), card.size(), static_cast<off_t>(offset)),
                       card.size()))
        words_[kFirstRank + rank].store(offset << kSizeBits | card.size(),
                                        std::memory_order_release);
}

} // namespace mpisecure
