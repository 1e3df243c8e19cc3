// How an instruction ends its kernel.
#pragma once

#include "engine/launch.h"
#include "engine/wave.h"

namespace emulator {

struct Stop {
  Outcome outcome;
  Fault fault;
};

// A fault of this lane at the wave's current instruction.
Stop stop_at(const Wave& wave, int lane, Outcome outcome, const char* code, std::string message);

// `what` is the subject of "... is not emulated".
[[noreturn]] void refuse(const Wave& wave, const std::string& what);
// `use` is the object of "... reaches".
[[noreturn]] void stop_for_taint(const Wave& wave, int lane, Origin origin, const char* use);
// Stops if one of these lanes is tainted in any of `count` vector registers from `first`.
void require_sound(Wave& wave, int first, int count, Mask lanes, const char* use);
// The same for scalar registers.
void require_sound_scalars(Wave& wave, int first, int count, const char* use);

}  // namespace emulator
