// Proves that a block can never end, by running a copy of each of its waves.
//
// SideEffects stops a copy before it changes shared or global memory. So if every copy ends, or
// comes back to a state that it was in, then memory stays as it is in whatever order the waves run,
// and they go round for ever. A register that only counts the turns is left out of that state.
#pragma once

#include <chrono>

#include "engine/block.h"

namespace emulator {

// Copies the registers, the private memory and the place in the code.
void copy_state(const Wave& from, Wave& to);

class HangCheck {
 public:
  enum class Verdict { may_end, waits_for_global_memory, never_ends };
  using Clock = std::chrono::steady_clock;

  // The longer the kernel has run, the longer the loops that the copies are followed round.
  HangCheck(Clock::duration time_run, Clock::time_point deadline);

  Verdict examine(const Block& block);

 private:
  enum class Future { unknown, stops, repeats };

  Future future_of(const Wave& wave, bool passes_barriers, bool ignores_counters);
  bool is_at_mark() const;
  bool has_state_of_mark(bool finds_counters);

  // For going on past the steps that every copy gets.
  const Clock::duration time_per_copy_;
  const Clock::time_point end_;
  Block block_;
  // The copy that runs, and a state that it was in earlier; then the taint of each.
  std::unique_ptr<Wave> wave_{new Wave}, mark_{new Wave};
  taint::WaveTaint* taint_ = nullptr;
  std::unique_ptr<taint::WaveTaint> mark_taint_{new taint::WaveTaint};
};

}  // namespace emulator
