// Runs a launch of the journal again. That overwrites memory, so only a forked process may do it.
#pragma once

#include "hunt/journal.h"
#include "hunt/listener.h"

namespace emulator::hunt {

// On one core and in the order of the blocks, so that what the listener sees always repeats.
void replay(const SavedLaunch& saved, Listener& listener);

}  // namespace emulator::hunt
