#include "checks/races/search.h"

namespace emulator::races {
namespace {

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
      next_plan_(plan_) {}

void Search::rerun_with(uint32_t needs) {
  next_plan_ |= needs;
  throw Rerun{};
}

// Only a run in order decides this, since another may get here by chance.
void Search::forgo_undoing() {
  if (!(plan_ & kIsLast)) rerun_with(is_in_order() ? kAllReads | kIsLast : kInOrder);
}

bool Search::needs_rerun(Ending& ending) {
  if (next_plan_ != plan_) {
    plan_ = next_plan_;
    suspects = {};
    follows_suspects_ = false;
  } else if (!is_in_order() || (ending.stop && is_race(ending.stop->fault))) {
    // Beside a race that fails, warnings would mostly name its lines again.
    return false;
  } else if (follows_suspects_ || !suspects.narrow_down(*launch_.kernel.object)) {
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
  return true;
}

}  // namespace emulator::races
