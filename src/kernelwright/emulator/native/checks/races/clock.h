// A vector clock: for each wave of a grid, the time up to which its accesses are known.
#pragma once

#include <array>
#include <memory>

#include "engine/target.h"

namespace emulator::races {

// A block's count of barriers, then in the low half its count of accesses since the last.
using Time = uint64_t;
using Times = std::array<Time, kMaxWaves>;

// It is a tree of blocks whose nodes never change, so copies share them. A counter that every block
// passes through then costs each only a path, and not an entry for all the others.
class Clock {
 public:
  const Times& times(uint32_t block) const;
  // Both keep the later time for each wave.
  void advance(uint32_t block, const Times& times);
  void join(const Clock& other);
  // How many nodes the joins of all clocks have gone through. Only one thread joins at a time.
  static uint64_t steps() { return steps_; }

 private:
  struct Node;
  using Link = std::shared_ptr<const Node>;

  static Link advanced(const Link& link, uint32_t block, const Times& times);
  static Link joined(const Link& first, const Link& second);

  static inline uint64_t steps_ = 0;
  Link root_;
};

}  // namespace emulator::races
