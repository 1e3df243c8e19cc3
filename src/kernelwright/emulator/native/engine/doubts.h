// Faulty reads of shared memory, held back until the value that was read is used.
#pragma once

#include <map>

#include "engine/stop.h"
#include "isa/common/instruction.h"

namespace emulator {

// The compiler may let lanes or waves read what they will not need, where the source has a guard.
class Doubts {
 public:
  // The taint for what the current instruction reads. `describe` gives its Stop.
  template <typename Describe>
  [[gnu::cold, gnu::noinline]] Origin hold(const Wave& wave, Describe describe) {
    const Origin origin = wave.current->address | kDoubtful;
    if (!stops_.contains(origin)) stops_.emplace(origin, describe());
    return origin;
  }

  const Stop& stop_for(Origin origin) const { return stops_.at(origin); }
  void clear() { stops_.clear(); }

 private:
  std::map<Origin, Stop> stops_;
};

}  // namespace emulator
