// A handler of SIGSEGV that passes on what is not meant for it, as to Python's faulthandler.
#pragma once

#include <cstdint>

namespace emulator::streams {

// Says whether the access may now be tried again.
using PageFaultHandler = bool (*)(uint64_t address, bool is_write);

// Puts the handler first, also if the program has installed one of its own since the last call.
// It is never removed: another thread's signal may still be on its way when no page is protected.
void catch_page_faults(PageFaultHandler handler);

}  // namespace emulator::streams
