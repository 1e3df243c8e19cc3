// Notes which bytes of global memory a launch uses, and how, for streams/ to find its races.
#pragma once

#include "isa/common/events.h"

namespace emulator {

namespace streams {
class Footprint;
}

class StreamUses {
 public:
  void on(Block& block, const event::BlockStart&);
  void on(Wave& wave, const event::Load& load);
  void on(Wave& wave, const event::Store& store);
  void on(Wave& wave, const event::Atomic& atomic);
  void on(Wave& wave, const event::ScalarLoad& load);
  void on(Wave& wave, const event::Fence&);

 private:
  // Null for the copy of a block that HangCheck runs.
  streams::Footprint* footprint_ = nullptr;
};

}  // namespace emulator
