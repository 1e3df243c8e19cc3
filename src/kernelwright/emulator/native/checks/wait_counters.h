// When an s_waitcnt covers a memory operation on CDNA, and which instructions need it covered.
#pragma once

#include "isa/common/outline.h"

namespace emulator {

class Outstanding {
 public:
  enum Counter : uint8_t {
    // Loads, stores and atomics in global and private memory end in their order.
    vmcnt,
    // So do the ds instructions among themselves.
    lgkmcnt,
    // Scalar loads, and flat ones from shared memory, end in any order.
    lgkmcnt_unordered,
  };

  Outstanding(const Outline& operation, Counter counter)
      : operation_(&operation), counter_(counter) {}
  // The counters that hold this instruction, if anything must wait for it. A flat one has two.
  static std::span<const Counter> counters_of(const Outline& operation);

  const Outline& operation() const { return *operation_; }
  Counter counter() const { return counter_; }
  // How many later operations cannot end before it.
  int followers() const { return followers_; }

  // Whether the instruction reads its result, or writes that register and may be overtaken.
  bool is_needed_by(const Outline& next) const;
  // Takes account of the instruction, and says whether the operation has then surely ended.
  bool ends_at(const Outline& next);

 private:
  bool is_followed_by(const Outline& next) const;

  const Outline* operation_;
  Counter counter_;
  uint8_t followers_ = 0;
};

// Whether a wait comes in time on every path through the function, as it does in a compiler's code.
bool always_waits(std::span<const Outline> function);

}  // namespace emulator
