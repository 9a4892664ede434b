#pragma once

#include <ostream>
#include <string>

namespace mpisecure {

struct KeygenOptions {
    std::string file; // empty for where jobs will look
    bool force = false;
    bool json = false;
};

void run_keygen(std::ostream& out, const KeygenOptions& options);

} // namespace mpisecure
