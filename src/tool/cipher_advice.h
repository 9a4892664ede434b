// What another cipher would gain on a link, from rounds in which each of the two ran once.
#pragma once

#include "crypto/cipher.h"
#include "tool/json.h"

#include <map>
#include <span>

namespace mpisecure {

struct LinkSpeed {
    double latency_us = 0;
    double gb_per_s = 0;
};

LinkSpeed median_of(std::span<const LinkSpeed> rounds);

// The ratios of the other's figures to our own. `detail` is the sentence's end, after the cipher's
// name; `how` is the setting that chooses that cipher.
Json compare_ciphers(std::span<const LinkSpeed> own, std::span<const LinkSpeed> other,
                     const std::string& how);

// From each cipher's bandwidth in GB/s. `setting` is the name of the one that chooses a cipher.
Json name_fastest_cipher(const std::map<Cipher, double>& bandwidths, std::string_view setting);

} // namespace mpisecure
