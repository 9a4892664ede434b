// mpiexec needs descriptors for each host, and a proxy for each rank.
#pragma once

#include <cstddef>
#include <string_view>

namespace mpisecure {

// First of all. Raises the soft limit to the hard one, and opens whichever of standard input,
// output and error is closed, so that no socket takes its number.
void prepare_descriptors();

// In a child, before exec: programs may rely on the soft limit, as for select.
void restore_descriptor_limit();

// Fails, with the limit that would do, unless that many more can be opened. `user` is what needs
// them.
void require_descriptors(std::size_t more, std::string_view user);

} // namespace mpisecure
