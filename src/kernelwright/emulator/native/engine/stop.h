// How an instruction or a check reports a fault, and ends its kernel.
#pragma once

#include "engine/launch.h"
#include "engine/wave.h"

namespace emulator {

struct Stop {
  Outcome outcome;
  Fault fault;
  // After a symptom, the block's other waves still get their turn. If one of them then finds a
  // cause, that is reported instead.
  enum { plain, symptom, cause } role = plain;
  // For the deferred fault of a load: what it comes to where the value only decides a branch.
  enum { stands, warns, passes } in_branch = stands;
};

// A fault of this lane at the wave's current instruction.
Stop stop_at(const Wave& wave, int lane, Outcome outcome, const char* code, std::string message);

// Throws the Stop, unless the project waives it. Then the kernel must be able to go on.
void fail(const Block& block, Stop stop);
// For what a sound program might do too. The kernel goes on.
void warn(const Block& block, Stop stop);

// Gives the kernel's code object to each place of the fault that names no file. If a module's line
// table has no line of the project for the first place, the launch's line of Python stands in.
void place_in(const Launch& launch, Fault& fault);

// `what` is the subject of "... is not emulated".
[[noreturn]] void refuse(const Wave& wave, const std::string& what, const std::string& reason = "");

// Says where the waves of a kernel were when it hung, or when its time ran out.
Stop stop_unfinished(const std::vector<const Block*>& blocks, const char* code,
                     const std::string& message);

}  // namespace emulator
