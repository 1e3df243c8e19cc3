// The memory that a program has allocated or registered through HIP.
#pragma once

namespace emulator::hip {

void free_all_allocations();
// For torch's allocators, which on a GPU keep what they free, and so do not wait as hipFree does.
bool free_without_waiting(void* pointer);
// The flags that were given for the allocation that starts here.
unsigned flags_of_allocation(const void* start);

}  // namespace emulator::hip
