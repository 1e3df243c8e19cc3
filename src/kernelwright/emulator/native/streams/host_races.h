// Finds the host touching memory that work it has not waited for is using, by protecting its pages.
#pragma once

#include <atomic>

#include "engine/memory.h"

namespace emulator::streams {

// While there is any, a touch may be the emulator's own, on any thread.
inline std::atomic<int> work_in_progress = 0;

// Protects the allocation as its history says. The state must be locked for these two.
void watch(const Allocation& allocation);
void stop_watching_ended_work();

// For the allocation that holds this address, if there is one.
void stop_watching(uint64_t address);

}  // namespace emulator::streams
