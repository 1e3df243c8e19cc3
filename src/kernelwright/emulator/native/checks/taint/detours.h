// Runs copies of a wave along the ways of a branch, to learn what the branch decides.
#pragma once

#include "engine/block.h"

namespace emulator::taint {

// What some lanes would have done in code that their wave skips.
struct Skipped {
  Effect effect;
  // The registers that would have changed, with the lanes in which.
  std::vector<std::pair<int, Mask>> vectors = {};
  std::vector<u32> shared_bytes = {};
};

class Detours {
 public:
  // Runs these lanes from `way` until they come to `join`, or until others join them.
  Skipped run_skipped(Wave& wave, Mask lanes, const Instruction* way, const Instruction* join);
  // For a branch of the whole wave. Without a join, returns what kept the ways from meeting.
  Effect find_join(Wave& wave, Join& join);

 private:
  void start(const Wave& wave, bool guards_shared);
  void send(const Wave& wave, const Instruction* way, Wave& copy);

  Block block_;
  std::unique_ptr<Wave> copies_[2]{std::unique_ptr<Wave>(new Wave),
                                   std::unique_ptr<Wave>(new Wave)};
};

}  // namespace emulator::taint
