// The search for races in one launch, which may run the launch several times.
//
// It first runs on all cores, under the screen. As a rule no two waves share any bytes, so the
// order of the blocks made no difference, and that is all. Otherwise its changes are undone, and it
// runs in order, on one core, under the detector. So findings never depend on the schedule.
//
// A read that races does harm only if its value is used, and the race may show long after the read.
// So if there are such reads, the launch is undone once more, and a last run follows their values.
#pragma once

#include "checks/races/footprint.h"
#include "checks/races/history.h"
#include "checks/races/suspects.h"
#include "engine/grid.h"

namespace emulator::races {

// Thrown to abandon a run.
struct Rerun {};

class Search {
 public:
  // How a run differs from the first.
  enum Need : uint32_t { kInOrder = 1, kAllReads = 2, kIsLast = 4 };

  explicit Search(const Launch& launch);
  ~Search() { footprint.clear(); }

  bool is_in_order() const { return plan_ & kInOrder; }
  bool marks_all_reads() const { return plan_ & kAllReads; }
  bool follows_suspects() const { return follows_suspects_; }

  [[noreturn]] void rerun_with(uint32_t needs);
  // The launch is about to do what cannot be undone. It returns only in a run that is the last.
  void forgo_undoing();

  // Whether the detector is to check one more access. Where each block learns of many others by
  // many atomics, the clocks cost the square of the grid's size. So it stops once they cost too
  // much.
  bool can_afford_access();

  // After a run, either undoes it and asks for another, or adds the races to its ending.
  bool needs_rerun(Ending& ending);

  Footprint& footprint;
  // These two are for runs in order.
  History global_history;
  Suspects suspects;

 private:
  const Launch& launch_;
  uint32_t plan_;
  std::atomic<uint32_t> next_plan_;
  bool follows_suspects_ = false;
  // In `Clock::steps`. It grows with each access, until it is passed.
  uint64_t step_limit_;
};

}  // namespace emulator::races
