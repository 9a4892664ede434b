#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace mpisecure {

// One setting's text, read without regard to letter case or surrounding space.
class SettingValue {
  public:
    SettingValue(std::string_view name, std::string_view text);

    [[nodiscard]] bool blank() const { return text_.empty(); }
    // After a successful reading, the value in its usual spelling.
    [[nodiscard]] const std::string& text() const { return text_; }

    // A whole number with an optional K, M or G, which are powers of 1024.
    std::size_t number(std::size_t least, std::size_t most);
    // The same, or nothing for "auto".
    std::optional<std::size_t> number_or_auto(std::size_t least, std::size_t most);
    std::string choice(std::initializer_list<std::string_view> allowed);
    bool flag();
    // Keeps its letter case. Empty for that word.
    std::string path_or(std::string_view word);
    // Network interfaces, with commas between and perhaps a ^ before. Keeps their letter case.
    // Empty for "auto".
    std::string names_or_auto();
    // The lowest and the highest, or zeros for "auto".
    std::pair<std::uint16_t, std::uint16_t> port_range_or_auto();
    std::chrono::seconds seconds(int least, int most);

  private:
    std::size_t number(std::size_t least, std::size_t most, std::string_view alternative);
    [[noreturn]] void refuse(std::string_view allowed) const;

    std::string_view name_;
    std::string_view given_;
    std::string text_;
};

// With the largest of K, M and G that divides it.
std::string format_size(std::size_t size);

} // namespace mpisecure
