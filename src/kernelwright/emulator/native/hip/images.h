// Reads a module's image from memory. HIP is given no size, so the image's own headers must say it.
#pragma once

#include <string>

namespace emulator::hip {

// A copy of the code object or bundle that starts here. It is shorter than its headers say if
// the memory ends before that, and has only the first bytes of anything else.
std::string copy_image(const void* start);

}  // namespace emulator::hip
