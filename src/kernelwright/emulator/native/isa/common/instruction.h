// One decoded instruction. Each family derives its own kinds.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/wave.h"

namespace emulator {

struct SourceNote;

struct Instruction {
  virtual ~Instruction() = default;
  virtual void execute(Wave& wave) const = 0;

  // They are kept together. Scattered over the heap of a Python process, each would be on a page of
  // its own, and fetching the next would take longer than running it.
  static void* operator new(size_t bytes);
  static void operator delete(void* instruction, size_t bytes);

  // The next one that has an effect.
  const Instruction* next = nullptr;
  // For a branch: where it goes.
  const Instruction* target = nullptr;
  // Both are addresses in the code object's file.
  uint32_t address = 0;
  uint32_t target_address = 0;
  bool has_effect = true;
  // Whether it reads the old value for a compare-and-swap that soon follows.
  bool starts_atomic_loop = false;
  // Whether it is the load of a loop that waits for a flag.
  bool polls = false;
  const SourceNote* note = nullptr;
};

}  // namespace emulator
