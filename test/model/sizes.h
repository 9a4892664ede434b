#pragma once

#include "element.h"

namespace model {

// A number of elements, often just below, at or just above a size where the library changes its
// method. Some thresholds are for all of a call's `blocks` together. More blocks mean smaller ones.
int draw_length(Random& random, const Element& element, int blocks);

} // namespace model
