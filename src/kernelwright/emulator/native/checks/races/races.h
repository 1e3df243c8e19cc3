// Finds two waves that use the same bytes of shared or global memory in no order, where one changes
// them. search.h says how.
#pragma once

#include "isa/common/events.h"

namespace emulator {

class Races {
 public:
  Races();
  ~Races();

  void on(Block& block, const event::BlockStart&);
  void on(Block& block, const event::Barrier&);
  void on(Wave& wave, const event::Load& load);
  void on(Wave& wave, const event::ScalarLoad& load);
  void on(Wave& wave, const event::Store& store);
  void on(Wave& wave, const event::Atomic& atomic);
  void on(Wave& wave, const event::Fence& fence);
  void on(Wave& wave, const event::GridBarrier&);
  void on(Wave& wave, const event::Wait& wait) {
    if (is_detecting_) note_wait(wave, wait);
  }

 private:
  struct State;

  void note_wait(Wave& wave, const event::Wait& wait);

  bool is_on_ = false;
  bool is_detecting_ = false;
  std::unique_ptr<State> state_;
};

}  // namespace emulator
