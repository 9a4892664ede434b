// Cards as text, in pieces short enough for any process manager's store.
#pragma once

#include "base/bytes.h"

#include <array>
#include <functional>
#include <vector>

namespace mpisecure {

constexpr std::size_t kMaxStoredValue = 240;
using StoredValue = std::array<char, kMaxStoredValue + 1>;

using StorePut = std::function<bool(const std::string& key, const std::string& value)>;
using StoreGet = std::function<bool(const std::string& key, StoredValue& value)>;

[[nodiscard]] bool store_card(const StorePut& put, const std::string& name, ConstBytes card);

// The store is untrusted. Throws Malformed if it has no such card, or a garbled one.
std::vector<Byte> load_card(const StoreGet& get, const std::string& name);

} // namespace mpisecure
