// Finds accesses outside an allocation, the block's shared memory or the thread's private memory.
#pragma once

#include <map>

#include "engine/stop.h"
#include "isa/common/events.h"

namespace emulator {

class Bounds {
 public:
  void on(Block&, const event::BlockStart&) { last_words_.clear(); }
  void on(Block& block, const event::BlockEnd&);
  void on(Wave& wave, const event::Load& load);
  void on(Wave& wave, const event::Store& store);
  void on(Wave& wave, const event::Atomic& atomic);
  void on(Wave& wave, const event::ScalarLoad& load);

 private:
  // An atomic on 8 or 16 bits works on the aligned word, which may end past the allocation. These
  // are such words, each with the fault of a plain read of it, until an atomic explains that read.
  std::map<uint64_t, std::optional<Stop>> last_words_;
};

}  // namespace emulator
