// Hydra reports an error once in each function that it passes through, with that function's place
// in the source. Only the first of those says what went wrong.
#pragma once

#include <string>

namespace mpisecure {

void hide_hydra_traces(bool hidden);

// Kept unless there is one already.
void note_cause(std::string cause);
// Gives it once, or else `otherwise`.
std::string take_cause(std::string otherwise = "an internal check failed. Run it with -verbose");

} // namespace mpisecure
