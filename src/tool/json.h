#pragma once

#include <nlohmann/json.hpp>
#include <ostream>

namespace mpisecure {

using Json = nlohmann::ordered_json;

// A path need not be UTF-8.
inline void print_json(std::ostream& out, const Json& report) {
    out << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

// For people: a string has no quotes.
inline std::string shown(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

} // namespace mpisecure
