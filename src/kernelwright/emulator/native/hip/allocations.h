// The memory that a program has allocated or registered through HIP.
#pragma once

namespace emulator::hip {

void free_all_allocations();
// The flags that were given for the allocation that starts here.
unsigned flags_of_allocation(const void* start);

}  // namespace emulator::hip
