#pragma once

#include "random.h"

#include <string>

namespace model {

// Sets some of the library's control variables, before MPI starts, and returns them as text.
// A variable that is in the environment already keeps its value.
std::string draw_settings(Random plan, int rank);

} // namespace model
