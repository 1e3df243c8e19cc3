// How much memory this process can still fill without being killed for it.
#pragma once

#include <cstdint>
#include <string>

namespace emulator {

struct SpareMemory {
  uint64_t bytes;
  // What allows no more: the subject of "... leaves".
  std::string bound;
};

// `in_use` is what the emulator has allocated already.
SpareMemory spare_memory(uint64_t in_use);
std::string megabytes(uint64_t bytes);

}  // namespace emulator
