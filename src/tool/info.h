#pragma once

#include <ostream>

namespace mpisecure {

// What an MPI process started here, with this environment, would use.
void print_info(std::ostream& out, bool as_json);

} // namespace mpisecure
