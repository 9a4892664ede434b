#pragma once

#include <ostream>
#include <string>

namespace mpisecure {

// Says which MPI library a program would load here, with this environment. True if it is ours.
bool check_program(std::ostream& out, const std::string& program, bool as_json);

} // namespace mpisecure
