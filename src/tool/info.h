#pragma once

#include "tool/json.h"

#include <ostream>

namespace mpisecure {

// What an MPI process started here, with this environment, would use.
void print_info(std::ostream& out, bool as_json);
// One entry of its "remote_access", in words.
std::string describe_access(const Json& port);

} // namespace mpisecure
