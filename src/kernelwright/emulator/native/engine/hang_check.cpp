#include "engine/hang_check.h"

#include <algorithm>

#include "isa/common/instruction.h"

namespace emulator {
namespace {

// A copy gets this many steps, and as many again whenever it has time left.
constexpr int kSteps = 1 << 15;
// That time is a share of what the kernel has run. The first copy that proves nothing ends the
// check, so a kernel that is only slow pays the share of one copy.
constexpr int kCopyShare = 128;
constexpr int kCheckShare = 16;
// The taint of a value that differs from one turn of a loop to the next. If it reaches a branch, an
// address or a store, the checks of taint stop the copy.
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
  to.taint = nullptr;
  to.start_taint();
}

void copy_taint(const Wave& from, Wave& to) {
  for (const int first : {0, kFirstAccumulator}) {
    std::copy_n(from.taint->vector(first), from.register_count * kLanes, to.taint->vector(first));
  }
  std::ranges::copy(from.taint->scalar_bits, to.taint->scalar_bits);
}

}  // namespace

HangCheck::HangCheck(Clock::duration time_run, Clock::time_point deadline)
    : time_per_copy_(time_run / kCopyShare),
      end_(std::min(deadline, Clock::now() + time_run / kCheckShare)) {}

HangCheck::Verdict HangCheck::examine(const Block& block) {
  if (block.dispatch().host_calls.has_requests()) return Verdict::may_end;
  block_.start_as_copy(block, *this);
  // A wave that goes round without meeting a barrier keeps the others at theirs for ever.
  for (const bool passes_barriers : {false, true}) {
    bool any_repeats = has_read_global_ = false;
    for (const auto& wave : block.waves()) {
      Future future = future_of(*wave, passes_barriers, true);
      // The counter of an inner loop decides a branch, and yet it may start afresh each time.
      if (future == Future::unknown) future = future_of(*wave, passes_barriers, false);
      if (future == Future::unknown) return Verdict::may_end;
      any_repeats |= future == Future::repeats;
    }
    if (!any_repeats) continue;
    return has_read_global_ ? Verdict::waits_for_global_memory : Verdict::never_ends;
  }
  return Verdict::may_end;
}

HangCheck::Future HangCheck::future_of(const Wave& original, bool passes_barriers,
                                       bool ignores_counters) try {
  Wave& wave = *wave_;
  copy_state(original, wave);
  wave.block = &block_;
  wave.state = original.state;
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
      copy_taint(wave, *mark_);
    }
    if (ignores_counters && wave.next->drops_taint) return Future::unknown;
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
  const auto compare = [&](int count, auto values_of, auto taint_of) {
    for (int index = 0; index < count && (is_same || finds_counters); ++index) {
      uint32_t& taint = taint_of(now)[index];
      const bool was_counter = taint_of(then)[index];
      const bool differs = taint || values_of(now)[index] != values_of(then)[index];
      is_same &= was_counter || !differs;
      if (finds_counters && (was_counter || differs)) taint = kCounter;
    }
  };
  compare(
      kScalarRegisters, [](Wave& wave) { return wave.scalars; },
      [](Wave& wave) { return wave.taint->scalar_bits; });
  for (const int first : {0, kFirstAccumulator}) {
    compare(
        now.register_count * kLanes, [=](Wave& wave) { return wave.vector(first); },
        [=](Wave& wave) { return wave.taint->vector(first); });
  }
  return is_same && now.private_memory == then.private_memory;
}

// Vector instructions take a scalar register for sound unless all of its bits are tainted.
void HangCheck::round_up_taint() {
  Taint& taint = *wave_->taint;
  for (uint32_t& bits : taint.scalar_bits) bits = bits ? ~0u : 0;
  std::ranges::fill(taint.scalar_origins, kCounter);
  if (taint.scalar_bits[kExec] || taint.scalar_bits[kExec + 1]) give_up();
}

void HangCheck::note_global_read(uint64_t address) {
  const Space space = block_.allocations().find(address).space;
  // Another thread of the host may be about to change what it shares with the GPU.
  if (space != Space::device && space != Space::code) give_up();
  has_read_global_ = true;
}

void HangCheck::note_read(const Access& access) {
  for (const int lane : lanes_of(access.is_contiguous ? 1 : access.global_lanes())) {
    note_global_read(access.addresses[lane]);
  }
}

void HangCheck::note_store(const Access& access, int first, int shift) {
  const int words = (access.bytes + 3) / 4;
  require_sound(*wave_, first, words, access.lanes, "a store");
  for (const int lane : lanes_of(access.lanes & ~access.private_lanes)) {
    uint32_t data[4];
    for (int word = 0; word < words; ++word)
      data[word] = wave_->vector(first + word)[lane] >> shift;
    const uint8_t* place =
        access.is_contiguous ? access.pointer(0) + lane * access.bytes : access.pointer(lane);
    if (std::memcmp(place, data, access.bytes)) give_up();
  }
  // A store changes nothing only for as long as nobody else writes there.
  note_read(access);
}

void HangCheck::give_up() { throw Stop{}; }

}  // namespace emulator
