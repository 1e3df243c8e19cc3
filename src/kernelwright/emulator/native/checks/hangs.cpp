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
constexpr taint::Origin kCounter = taint::kFaultyRead;

void copy_taint(const Wave& wave, const taint::WaveTaint& from, taint::WaveTaint& to) {
  taint::each_vector(wave, [&](int index) { to.vectors[index].lanes = from.vectors[index].lanes; });
  std::ranges::copy(from.scalar_bits, to.scalar_bits);
}

}  // namespace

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

HangCheck::HangCheck(Clock::duration time_run, Clock::time_point deadline)
    : time_per_copy_(time_run / kCopyShare),
      end_(std::min(deadline, Clock::now() + time_run / kCheckShare)) {}

HangCheck::Verdict HangCheck::examine(const Block& block) {
  if (block.dispatch().host_calls.has_requests()) return Verdict::may_end;
  block_.start_as_copy(block);
  block_.observer<SideEffects>().is_on = true;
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
    if (taint_->undecided()) return Future::unknown;
    // The mark moves on ever more rarely, so that it ends up within a loop of any length.
    const bool moves_mark = step == next_mark;
    if (moves_mark) next_mark = 2 * step + 32;
    if (moves_mark || (is_back && ignores_counters)) {
      copy_state(wave, *mark_);
      copy_taint(wave, *taint_, *mark_taint_);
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
  for (int index = 0; index < kScalarRegisters; ++index) {
    const bool was_counter = mark_taint_->scalar_bits[index];
    const bool differs = taint_->scalar_bits[index] || now.scalars[index] != then.scalars[index];
    is_same &= was_counter || !differs;
    if (finds_counters && (was_counter || differs))
      taint_->set(scalar_operand(index), ~0u, kCounter);
  }
  taint::each_vector(now, [&](int index) {
    if (!is_same && !finds_counters) return;
    taint::VectorTaint& vector = taint_->vectors[index];
    Lanes changes;
    EACH_LANE(lane) changes[lane] = now.vector(index)[lane] ^ then.vector(index)[lane];
    const Mask counters = mark_taint_->vectors[index].lanes,
               differing = vector.lanes | nonzero(changes);
    is_same &= !(differing & ~counters);
    for (const int lane : lanes_of(finds_counters ? (counters | differing) & ~vector.lanes : 0)) {
      vector.set(lane, ~0u, kCounter);
    }
  });
  return is_same && now.private_memory == then.private_memory;
}

}  // namespace emulator
