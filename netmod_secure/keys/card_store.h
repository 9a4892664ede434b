// Cards as text, in pieces short enough for any process manager's store.
#pragma once

#include "base/bytes.h"

#include <functional>
#include <optional>
#include <vector>

namespace mpisecure {

using StorePut = std::function<bool(const std::string& key, const std::string& value)>;
using StoreGet = std::function<std::optional<std::string>(const std::string& key)>;

constexpr std::size_t kMaxStoredValue = 240;

[[nodiscard]] bool store_card(const StorePut& put, const std::string& name, ConstBytes card);

// The store is untrusted. Throws Malformed if it has no such card, or a garbled one.
std::vector<Byte> load_card(const StoreGet& get, const std::string& name);

} // namespace mpisecure
