// Finds what last wrote an element of a tensor, through any copies.
#pragma once

#include "hunt/journal.h"

namespace emulator::hunt {

struct Element {
  uint64_t address;
  uint64_t bytes;
};

// The store or the atomic of a kernel.
struct Write {
  std::vector<uint64_t> stack;
  Dim3 block;
  Dim3 thread;
  bool is_atomic;
  // What the launch left in the element. The host may have changed it since, unseen.
  std::vector<uint8_t> value;
};

struct LastWriter {
  // Null if no entry wrote the element.
  const Entry* entry = nullptr;
  // Absent for an operation, and for a launch that cannot be run again and so may have written it.
  std::optional<Write> write;
  // The copies that brought the value from there, the latest first.
  std::vector<const Operation*> copies;
};

// Only the first `count` entries of the journal are looked at.
LastWriter find_last_writer(Element element, size_t count);

}  // namespace emulator::hunt
