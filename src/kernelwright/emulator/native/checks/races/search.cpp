#include "checks/races/search.h"

#include <utility>

#include "engine/records.h"

namespace emulator::races {
namespace {

// A fraction of a second for each run, and several times what one counter for all blocks takes.
constexpr uint64_t kStepsOfARun = 1 << 21, kStepsOfAnAccess = 128;

// Launches take turns, and each reuses the pages of the last.
Footprint& only_footprint() {
  static Footprint& footprint = *new Footprint;
  return footprint;
}

bool is_race(const Fault& fault) { return fault.code == kSharedRace || fault.code == kGlobalRace; }

}  // namespace

// The blocks of a cooperative grid are sure to share memory.
Search::Search(const Launch& launch)
    : footprint(only_footprint()),
      launch_(launch),
      plan_(launch.is_cooperative ? kInOrder | kAllReads : 0),
      next_plan_(plan_),
      step_limit_(Clock::steps() + kStepsOfARun) {}

void Search::rerun_with(uint32_t needs) {
  next_plan_ |= needs;
  throw Rerun{};
}

// Only a run in order decides this, since another may get here by chance.
void Search::forgo_undoing() {
  if (!(plan_ & kIsLast)) rerun_with(is_in_order() ? kAllReads | kIsLast : kInOrder);
}

bool Search::can_afford_access() {
  if (Clock::steps() <= step_limit_) {
    step_limit_ += kStepsOfAnAccess;
    return true;
  }
  if (std::exchange(step_limit_, 0)) {
    record_note("only the first blocks of " + launch_.kernel.name() +
                " were searched for races, since too many atomics order them");
  }
  return false;
}

bool Search::needs_rerun(Ending& ending) {
  if (next_plan_ != plan_) {
    plan_ = next_plan_;
    suspects = {};
    follows_suspects_ = false;
  } else if (!is_in_order() || (ending.stop && is_race(ending.stop->fault))) {
    // Beside a race that fails, warnings would mostly name its lines again.
    return false;
  } else if (follows_suspects_ || !suspects.narrow_down(launch_)) {
    suspects.add_warnings(ending);
    return false;
  } else if (plan_ & kIsLast || (ending.stop && ending.stop->fault.code == kTimeout)) {
    suspects.presume_used(ending);
    return false;
  } else {
    follows_suspects_ = true;
  }
  footprint.undo();
  footprint.clear();
  global_history = {};
  step_limit_ = Clock::steps() + kStepsOfARun;
  return true;
}

}  // namespace emulator::races
