// The GPU that the emulator stands for.
#pragma once

#include <cstdint>
#include <string_view>

namespace emulator {

constexpr int kLanes = 64;
constexpr uint32_t kMostThreads = 1024;
constexpr uint32_t kWavesPerComputeUnit = 32;

struct Target {
  std::string_view arch;
  std::string_view product;
  int major;
  int minor;
  uint32_t compute_units;
  uint32_t shared_bytes;
};

// The one that the settings name, or else gfx942.
const Target& target();

}  // namespace emulator
