#include "settings/setting_value.h"

#include "base/bytes.h"

#include <array>
#include <charconv>
#include <optional>

namespace mpisecure {
namespace {

struct Unit {
    char letter;
    std::size_t size;
};
constexpr std::array<Unit, 3> kUnits = {{{'g', kGiB}, {'m', kMiB}, {'k', kKiB}}};

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view kSpace = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::optional<std::size_t> parse_size(std::string_view text) {
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc())
        return std::nullopt;
    const std::string_view suffix = trimmed({end, text.end()});
    if (suffix.empty() || suffix == "b")
        return number;
    const auto* unit = std::ranges::find(kUnits, suffix.front(), &Unit::letter);
    const std::string_view rest = suffix.substr(1);
    if (unit == kUnits.end() || !(rest.empty() || rest == "b" || rest == "ib") ||
        __builtin_mul_overflow(number, unit->size, &number))
        return std::nullopt;
    return number;
}

} // namespace

std::string format_size(std::size_t size) {
    for (const Unit& unit : kUnits)
        if (size != 0 && size % unit.size == 0)
            return std::to_string(size / unit.size) + static_cast<char>(unit.letter - 'a' + 'A');
    return std::to_string(size);
}

SettingValue::SettingValue(std::string_view name, std::string_view text)
    : name_(name), given_(text), text_(trimmed(text)) {
    // Not tolower: the program's locale must not change what a setting means.
    for (char& letter : text_)
        if (letter >= 'A' && letter <= 'Z')
            letter = static_cast<char>(letter - 'A' + 'a');
}

std::size_t SettingValue::number(std::size_t least, std::size_t most) {
    return number(least, most, "");
}

std::size_t SettingValue::number_or_auto(std::size_t least, std::size_t most) {
    return text_ == "auto" ? 0 : number(least, most, "auto, or ");
}

std::size_t SettingValue::number(std::size_t least, std::size_t most,
                                 std::string_view alternative) {
    const auto parsed = parse_size(text_);
    if (!parsed || *parsed < least || *parsed > most)
        refuse(concat(alternative, "a whole number from ", format_size(least), " to ",
                      format_size(most), ", with an optional K, M or G"));
    text_ = format_size(*parsed);
    return *parsed;
}

std::string SettingValue::choice(std::initializer_list<std::string_view> allowed) {
    std::string list;
    for (const std::string_view word : allowed) {
        if (word == text_)
            return text_;
        list += concat(list.empty() ? "" : ", ", word);
    }
    refuse(list);
}

bool SettingValue::flag() {
    choice({"yes", "no", "true", "false", "on", "off", "1", "0"});
    const bool set = text_ == "yes" || text_ == "true" || text_ == "on" || text_ == "1";
    text_ = set ? "yes" : "no";
    return set;
}

void SettingValue::refuse(std::string_view allowed) const {
    fail(name_, " is \"", given_, "\"; allowed: ", allowed);
}

} // namespace mpisecure
