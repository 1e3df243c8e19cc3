#include "checks/hangs.h"

#include <algorithm>

namespace emulator {
namespace {

// A copy gets this many steps, and as many again whenever it has time left.
constexpr int kSteps = 1 << 15;
// That time is a share of what the kernel has run. The first copy that proves nothing ends the
// check, so a kernel that is only slow pays the share of one copy.
constexpr int kCopyShare = 128;
constexpr int kCheckShare = 16;
// The taint of a value that differs from one turn of a loop to the next. If it reaches a branch, an
// address or a store, the taint check stops the copy.
constexpr Origin kCounter = 2;

void copy_state(const Wave& from, Wave& to) {
  to.register_count = from.register_count;
  for (const int first : {0, kFirstAccumulator}) {
    std::copy_n(from.vectors + first * kLanes, from.register_count * kLanes, to.vector(first));
  }
  std::ranges::copy(from.scalars, to.scalars);
  to.mode = from.mode;
  to.next = from.next;
  to.index = from.index;
  to.clock = from.clock;
  to.awaited_arrivals = from.awaited_arrivals;
  to.return_addresses = from.return_addresses;
  to.private_memory = from.private_memory;
  to.private_bytes = from.private_bytes;
}

void copy_taint(WaveTaint& from, WaveTaint& to, uint32_t register_count) {
  for (const int first : {0, kFirstAccumulator}) {
    std::copy_n(from.vector(first), register_count * kLanes, to.vector(first));
  }
  std::ranges::copy(from.scalar_bits, to.scalar_bits);
}

}  // namespace

HangCheck::HangCheck(Clock::duration time_run, Clock::time_point deadline)
    : time_per_copy_(time_run / kCopyShare),
      end_(std::min(deadline, Clock::now() + time_run / kCheckShare)) {}

HangCheck::Verdict HangCheck::examine(const Block& block) {
  if (block.dispatch().host_calls.has_requests()) return Verdict::may_end;
  block_.start_as_copy(block);
  bool& has_read_global = block_.observer<SideEffects>().has_read_global;
  // A wave that goes round without meeting a barrier keeps the others at theirs for ever.
  for (const bool passes_barriers : {false, true}) {
    bool any_repeats = has_read_global = false;
    for (const auto& wave : block.waves()) {
      Future future = future_of(*wave, passes_barriers, true);
      // The counter of an inner loop decides a branch, and yet it may start afresh each time.
      if (future == Future::unknown) future = future_of(*wave, passes_barriers, false);
      if (future == Future::unknown) return Verdict::may_end;
      any_repeats |= future == Future::repeats;
    }
    if (!any_repeats) continue;
    return has_read_global ? Verdict::waits_for_global_memory : Verdict::never_ends;
  }
  return Verdict::may_end;
}

HangCheck::Future HangCheck::future_of(const Wave& original, bool passes_barriers,
                                       bool ignores_counters) try {
  Wave& wave = *wave_;
  copy_state(original, wave);
  wave.block = &block_;
  wave.state = original.state;
  taint_ = &block_.observer<Taint>().start(wave);
  const Clock::time_point end = std::min(end_, Clock::now() + time_per_copy_);
  for (int64_t step = 0, next_mark = 0; step == 0 || step % kSteps || Clock::now() < end; ++step) {
    if (wave.state == Wave::State::ended) return Future::stops;
    if (wave.state == Wave::State::at_barrier && !passes_barriers) return Future::stops;
    const bool is_back = step > 0 && is_at_mark();
    if (is_back && has_state_of_mark(ignores_counters)) return Future::repeats;
    if (ignores_counters) round_up_taint();
    // The mark moves on ever more rarely, so that it ends up within a loop of any length.
    const bool moves_mark = step == next_mark;
    if (moves_mark) next_mark = 2 * step + 32;
    if (moves_mark || (is_back && ignores_counters)) {
      copy_state(wave, *mark_);
      copy_taint(*taint_, *mark_taint_, wave.register_count);
    }
    wave.budget = kSteps;
    wave.state = Wave::State::running;
    execute_next(wave);
  }
  return Future::unknown;
} catch (const Stop&) {
  return Future::unknown;
}

bool HangCheck::is_at_mark() const {
  const Wave &now = *wave_, &then = *mark_;
  return now.next == then.next && now.mode == then.mode && now.clock == then.clock &&
         now.awaited_arrivals == then.awaited_arrivals &&
         now.return_addresses == then.return_addresses;
}

// Whether each register is as it was at the mark, but for those that were counters by then. With
// `finds_counters`, the others that differ become counters too.
bool HangCheck::has_state_of_mark(bool finds_counters) {
  Wave &now = *wave_, &then = *mark_;
  bool is_same = true;
  const auto compare = [&](int count, const u32* values, const u32* old_values, u32* taint,
                           const u32* old_taint) {
    for (int index = 0; index < count && (is_same || finds_counters); ++index) {
      const bool was_counter = old_taint[index];
      const bool differs = taint[index] || values[index] != old_values[index];
      is_same &= was_counter || !differs;
      if (finds_counters && (was_counter || differs)) taint[index] = kCounter;
    }
  };
  compare(kScalarRegisters, now.scalars, then.scalars, taint_->scalar_bits,
          mark_taint_->scalar_bits);
  for (const int first : {0, kFirstAccumulator}) {
    compare(now.register_count * kLanes, now.vector(first), then.vector(first),
            taint_->vector(first), mark_taint_->vector(first));
  }
  return is_same && now.private_memory == then.private_memory;
}

// Vector instructions take a scalar register as clean unless all of its bits are tainted.
void HangCheck::round_up_taint() {
  WaveTaint& taint = *taint_;
  for (uint32_t& bits : taint.scalar_bits) bits = bits ? ~0u : 0;
  std::ranges::fill(taint.scalar_origins, kCounter);
  if (taint.scalar_bits[kExec] || taint.scalar_bits[kExec + 1]) throw Stop{};
}

}  // namespace emulator
