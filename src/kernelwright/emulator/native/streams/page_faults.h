// A handler of SIGSEGV that passes on what is not meant for it, as to Python's faulthandler.
#pragma once

#include <cstdint>

namespace emulator::streams {

// Says whether the access may now be tried again.
using PageFaultHandler = bool (*)(uint64_t address, bool is_write);

// Puts the handler first, also if the program has installed one of its own since the last call.
void catch_page_faults(PageFaultHandler handler);
void stop_catching_page_faults();

}  // namespace emulator::streams
