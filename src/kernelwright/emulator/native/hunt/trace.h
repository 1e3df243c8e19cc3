// Runs again the part of the journal that some elements depend on, and marks what it computes.
#pragma once

#include "hunt/last_writer.h"
#include "hunt/tracer.h"

namespace emulator::hunt {

// Looks at the first `count` entries. With no elements, all of them matter. Throws TooLong.
void trace(Tracer& tracer, const std::vector<Element>& elements, size_t count);

}  // namespace emulator::hunt
