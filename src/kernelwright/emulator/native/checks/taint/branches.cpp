// A branch on a tainted value taints whatever it decides, and is a fault only if that is an effect.
//
// Lanes branch by EXEC, so a lane whose bit of EXEC is tainted is undecided, whether it is active
// or not. The registers that are set meanwhile become tainted when the lanes join again. Code that
// the whole wave skips is run on a copy of it, to learn what it would have done.

#include "checks/taint/detours.h"
#include "engine/block.h"

namespace emulator::taint {
namespace {

// A loop that an unwritten count keeps going could run for hours.
constexpr int kMaxUndecidedBranches = 4096;

const char* use_for(Effect effect) {
  if (effect == Effect::store) return "a branch that decides a store";
  return effect == Effect::barrier ? "a branch that decides a barrier" : "a branch";
}

// Whether a branch on this value is a fault, whatever it decides. One on a racing read of global
// memory is followed as a doubtful value: Triton gives small tensors to several waves at once, and
// those that do not store their results may still branch, inside a function such as tanh.
bool is_reported_at_once(const Reads& reads, Origin& origin) {
  if (!reads.is_racing(origin)) return false;
  const Stop& race = reads.deferred.stops[origin & kIndexBits];
  if (race.in_branch != Stop::warns || race.fault.code != kGlobalRace) return true;
  origin = (origin & ~kRankBits) | kDoubtful;
  return false;
}

// For undecided lanes that are all inactive.
void follow_skipped(Wave& wave, WaveTaint& taint, const Instruction* way, const Instruction* join) {
  Taint& all = wave.block->observer<Taint>();
  const Mask undecided = taint.undecided();
  // One lane stays behind, so that the join shows even where the compiler has repeated its code.
  const Mask last = std::bit_floor(undecided), lanes = undecided == last ? last : undecided - last;
  const Origin origin = taint.origin_of_branch(first_lane(lanes));
  const Skipped skipped = all.detours().run_skipped(wave, lanes, way, join);
  if (skipped.effect == Effect::store || skipped.effect == Effect::barrier) {
    return taint.reads->report(wave, first_lane(lanes), origin, use_for(skipped.effect));
  }
  for (const auto& [index, changed] : skipped.vectors) taint.assigned[index] |= changed & lanes;
  for (const u32 offset : skipped.shared_bytes) all.shared.write(offset, 1, 0xff, origin);
}

void follow_both_ways(Wave& wave, WaveTaint& taint, Origin origin) {
  const Effect effect = wave.block->observer<Taint>().detours().find_join(wave, taint.join);
  taint.join.origin = origin | kComputed;
  if (effect != Effect::none) {
    taint.reads->report(wave, first_lane(wave.exec()), origin, use_for(effect));
  }
}

}  // namespace

void WaveTaint::set_exec(Wave& wave, const Operand& exec, u64 bits, Origin origin, Mask joining) {
  const int shift = 32 * (exec.index - kExec);
  if (bits && (is_strict || is_reported_at_once(*reads, origin))) {
    reads->report_branch(wave, first_lane(bits) + shift, origin);
    bits = 0;
  }
  if (bits && !is_checked(*wave.block, origin)) bits = 0;
  set(exec, bits, origin);
  for (const int lane : lanes_of(undecided() & ~branching)) {
    branch_origins[lane] = origin | kComputed;
  }
  joining &= branching;
  branching = (branching | undecided()) & ~joining;
  if (!joining) return;
  if (!branching) undecided_branches = 0;
  each_vector(wave, [&](int index) {
    for (const int lane : lanes_of(assigned[index] & joining)) {
      vectors[index].add(lane, ~0u, branch_origins[lane]);
    }
    assigned[index] &= ~joining;
  });
}

void WaveTaint::on(Wave& wave, const event::Branch& branch) {
  Origin origin = 0;
  const u64 bits = bits_of(branch.condition, origin);
  // One clean bit that is set decides a branch, whatever the others are.
  if (!bits || branch.condition.uniform(wave) & ~bits) return;
  const int lane = first_lane(undecided() ? undecided() : wave.exec());
  if (is_strict || is_reported_at_once(*reads, origin))
    return reads->report_branch(wave, lane, origin);
  if (!is_checked(*wave.block, origin) || !wave.current->target) return;
  if (++undecided_branches > kMaxUndecidedBranches) {
    return reads->report(wave, lane, origin, "a branch that decides the end of a loop");
  }
  const bool is_any_lane_decided = wave.exec() & ~undecided();
  if (branch.condition.index != kExec) {
    if (is_any_lane_decided && !join.instruction) follow_both_ways(wave, *this, origin);
  } else if (!wave.exec()) {
    const Instruction *next = wave.current->next, *target = wave.current->target;
    branch.is_taken ? follow_skipped(wave, *this, next, target)
                    : follow_skipped(wave, *this, target, next);
  }
}

void WaveTaint::meet() {
  for (const auto& [index, lanes] : join.vectors) {
    for (const int lane : lanes_of(lanes)) vectors[index].add(lane, ~0u, join.origin);
  }
  for (const auto& [index, bits] : join.scalars) {
    set(scalar_operand(index), scalar_bits[index] | bits, join.origin);
  }
  join.instruction = nullptr;
  if (!branching) undecided_branches = 0;
}

}  // namespace emulator::taint
