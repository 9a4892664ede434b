// The programs that PATH leads to.
#pragma once

#include <string>
#include <vector>

namespace mpisecure {

// As mpiexec finds it, but a file in this folder needs no ./ before it. The path is absolute.
std::string find_program(const std::string& name);

// Whether it is one of this installation's.
bool is_our_program(const std::string& name);

// One for each launcher or compiler on PATH that is another MPI's.
std::vector<std::string> search_path_warnings();

} // namespace mpisecure
