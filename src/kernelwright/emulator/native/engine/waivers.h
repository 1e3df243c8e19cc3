// Faults that the project accepts, with a comment `// kernelwright: ignore[code]`.
#pragma once

#include "engine/records.h"

namespace emulator {

// Whether the user's line at one of the fault's places has such a comment. The run's result then
// notes the waiver. The first call for each set of places starts waivers.py.
bool is_waived(const Fault& fault);

// For a fault that has stopped nothing.
inline void record_unless_waived(const Fault& fault) {
  if (!is_waived(fault)) record_fault(fault);
}

}  // namespace emulator
