#include "keys/card_store.h"

#include "keys/card.h"

namespace mpisecure {
namespace {

// Each piece is hexadecimal. All but the last end in kMore.
constexpr std::size_t kPieceSize = (kMaxStoredValue - 1) / 2;
constexpr char kMore = '+';

std::string key_of(const std::string& name, std::size_t piece) {
    return concat("secure-", name, "-", piece);
}

} // namespace

bool store_card(const StorePut& put, const std::string& name, ConstBytes card) {
    Reader in(card);
    for (std::size_t piece = 0; in.remaining() != 0; ++piece) {
        std::string text = hex_of(in.take(std::min(kPieceSize, in.remaining())));
        if (in.remaining() != 0)
            text += kMore;
        if (!put(key_of(name, piece), text))
            return false;
    }
    return true;
}

std::vector<Byte> load_card(const StoreGet& get, const std::string& name) {
    std::vector<Byte> card;
    for (std::size_t piece = 0;; ++piece) {
        StoredValue value{};
        expect(get(key_of(name, piece), value) && value[0] != 0,
               "the process manager does not have the card. One cause is "
               "MPIR_CVAR_CH4_SECURE_CIPHER=auto on only some ranks");
        std::string text(value.data(), strnlen(value.data(), value.size()));
        const bool more = text.back() == kMore;
        text.resize(text.size() - (more ? 1 : 0));
        expect(text.size() % 2 == 0 && (!more || text.size() == 2 * kPieceSize) &&
                   card.size() + text.size() / 2 <= kMaxCardSize,
               "it is garbled");
        card.resize(card.size() + text.size() / 2);
        expect(read_hex(text, Bytes(card).last(text.size() / 2)), "it is garbled");
        if (!more)
            return card;
    }
}

} // namespace mpisecure
