// The GPU that the emulator stands for.
#pragma once

// Generated from knowledge/gpu_targets.py.
#include "engine/gpu_targets.h"

namespace emulator {

constexpr int kLanes = 64;
constexpr uint32_t kMaxThreads = 1024;
constexpr int kMaxWaves = kMaxThreads / kLanes;

// The one that the settings name, or else the first.
const Target& target();

}  // namespace emulator
