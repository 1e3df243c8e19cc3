// The registers that an instruction names, and what it does to the counters of s_waitcnt.
#pragma once

#include <span>

#include "isa/common/operand.h"

namespace emulator {

struct Outline {
  enum Kind : uint8_t {
    other,
    // These four stay outstanding until a wait covers them.
    vector_memory,
    flat,
    shared,
    scalar_memory,
    wait,
    barrier,
    // An unconditional branch.
    jump,
    // A call, a return, a trap or the wave's end. A function starts by waiting for everything.
    leave,
  };

  bool counts_in_vmcnt() const { return kind == vector_memory || kind == flat; }

  Kind kind = other;
  // What a load or a returning atomic fills later.
  Operand result;
  // All of its other operands, read or written.
  std::vector<Operand> operands;
  // For a wait: how many operations each counter may leave outstanding.
  uint8_t vmcnt = 0;
  uint8_t lgkmcnt = 0;
  bool is_compare_and_swap = false;
  bool is_call = false;
  // Whether it loads into shared memory, and so has no `result`.
  bool is_direct_load = false;
  // Whether it is a store to shared memory that the compiler does not know of.
  bool is_hidden_store = false;
  // For a branch: the position of its target among the function's instructions.
  std::optional<size_t> target;
};

constexpr int kMaxVmcnt = 63;
// From the low half of an s_waitcnt.
constexpr int vmcnt_of(uint16_t counters) { return (counters & 0xf) | counters >> 14 << 4; }

inline bool share_a_register(const Operand& a, const Operand& b) {
  return a.kind == b.kind && a.index < b.index + b.count && b.index < a.index + a.count;
}

// It leaves `is_hidden_store` and `target` to the caller.
Outline outline_of(Line line);

// Whether the first is a load, and a compare-and-swap soon follows at the same address.
bool starts_atomic_loop(std::span<const Outline> code);
// Without optimisation a compare-and-swap is a call, so any earlier load may start its loop. This
// is where the last loop with a call starts, or 0.
size_t last_loop_with_a_call(std::span<const Outline> function);
// Whether this is a load that a loop repeats at one address, with no other access in between. The
// compiler moves a plain load out of such a loop, so this one is atomic or volatile.
bool polls(std::span<const Outline> function, size_t position);

}  // namespace emulator
