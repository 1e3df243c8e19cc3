#include "checks/taint/detours.h"

#include <set>

#include "checks/hangs.h"

namespace emulator::taint {
namespace {

constexpr int kMaxSteps = 4096;

Effect step(Wave& copy) try {
  copy.budget = kMaxSteps;
  copy.state = Wave::State::running;
  execute_next(copy);
  if (copy.state == Wave::State::at_barrier) return Effect::barrier;
  return copy.state == Wave::State::ended ? Effect::unknown : Effect::none;
} catch (const Effect effect) {
  return effect;
} catch (const Stop&) {
  return Effect::unknown;
}

using Position = std::pair<const Instruction*, std::vector<uint64_t>>;
Position position_of(const Wave& wave) { return {wave.next, wave.return_addresses}; }

std::vector<std::pair<int, Mask>> differing_vectors(Wave& one, Wave& other) {
  std::vector<std::pair<int, Mask>> differing;
  each_vector(one, [&](int index) {
    Lanes differences;
    EACH_LANE(lane) differences[lane] = one.vector(index)[lane] ^ other.vector(index)[lane];
    if (const Mask lanes = nonzero(differences)) differing.push_back({index, lanes});
  });
  return differing;
}

Join join_of(Wave& one, Wave& other) {
  Join join{one.next, one.return_addresses, 0, differing_vectors(one, other)};
  for (int index = 0; index < kScalarRegisters; ++index) {
    const u32 bits = one.scalars[index] ^ other.scalars[index];
    if (bits && index / 2 != kExec / 2) join.scalars.push_back({index, bits});
  }
  return join;
}

}  // namespace

void Detours::start(const Wave& wave, bool guards_shared) {
  block_.start_as_copy(*wave.block);
  block_.observer<DetourGuard>() = {true, guards_shared};
}

void Detours::send(const Wave& wave, const Instruction* way, Wave& copy) {
  copy_state(wave, copy);
  copy.block = &block_;
  copy.is_traced = false;
  copy.next = way;
}

Skipped Detours::run_skipped(Wave& wave, Mask lanes, const Instruction* way,
                             const Instruction* join) {
  Wave& copy = *copies_[0];
  start(wave, false);
  send(wave, way, copy);
  copy.set_pair(kExec, lanes);
  // A function turns all lanes on to spill, and so does code that is not optimised.
  const auto has_joined = [&] { return copy.exec() & ~lanes && copy.exec() != kAllLanes; };
  for (int steps = 0; copy.next != join && !has_joined(); ++steps) {
    const Mask before = copy.exec();
    const Effect effect = steps < kMaxSteps ? step(copy) : Effect::unknown;
    // With all lanes on, it may have gone past the join.
    if (effect != Effect::none) return {before & ~lanes ? Effect::unknown : effect};
  }
  Skipped skipped{Effect::none, differing_vectors(wave, copy)};
  const uint8_t *before = wave.block->shared(), *after = block_.shared();
  const u32 bytes = std::memcmp(before, after, block_.shared_bytes()) ? block_.shared_bytes() : 0;
  for (u32 offset = 0; offset < bytes; ++offset) {
    if (before[offset] != after[offset]) skipped.shared_bytes.push_back(offset);
  }
  return skipped;
}

// The copies take steps in turn, until one comes to where the other has been.
Effect Detours::find_join(Wave& wave, Join& join) {
  const Instruction* ways[] = {wave.current->next, wave.current->target};
  std::set<Position> visited[2];
  Effect effects[2] = {};
  start(wave, true);
  for (const int side : {0, 1}) send(wave, ways[side], *copies_[side]);
  for (int turn = 0; turn < 2 * kMaxSteps; ++turn) {
    const int side = turn % 2;
    Wave &copy = *copies_[side], &other = *copies_[1 - side];
    if (effects[0] != Effect::none && effects[1] != Effect::none) break;
    if (effects[side] != Effect::none) continue;
    if (visited[1 - side].contains(position_of(copy))) {
      send(wave, ways[1 - side], other);
      // Another block may have changed what it read, so it may not come this way again.
      for (int steps = 0; position_of(other) != position_of(copy); ++steps) {
        if (steps == kMaxSteps || step(other) != Effect::none) return Effect::unknown;
      }
      join = join_of(copy, other);
      return Effect::none;
    }
    visited[side].insert(position_of(copy));
    effects[side] = step(copy);
  }
  for (const Effect effect : {Effect::store, Effect::barrier}) {
    if (std::ranges::count(effects, effect)) return effect;
  }
  return Effect::unknown;
}

}  // namespace emulator::taint
