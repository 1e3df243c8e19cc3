// Which earlier accesses each wave of a block is ordered after.
//
// A barrier orders the waves of a block. An atomic or a flag passes on what its wave has seen, to a
// wave that reads it. Within a block that is enough: the waves share a cache, and a fence between
// them compiles to nothing. Between blocks, a plain write must also be released by a fence before
// the atomic, and a plain read needs a fence after it.
#pragma once

#include <vector>

#include "checks/races/clock.h"

namespace emulator::races {

// Who made an access, and when.
struct Moment {
  Time time = 0;
  uint32_t block = 0;
  uint8_t wave = 0;

  uint32_t interval() const { return time >> 32; }
  bool is_in(const Clock& clock) const { return time <= clock.times(block)[wave]; }
};

// What an atomic or a flag passes on.
struct Message {
  Clock seen, released;
  // A store leaves its own block out of the clocks, since most are never read as a flag.
  Moment sender = {};
  // Where releases do not show: the time before the first store that the sender has not waited for.
  Time finished = 0;
};

class Ordering {
 public:
  void start(uint32_t block, size_t waves);
  Moment next_access(int wave);
  void pass_barrier();
  void fence(int wave, bool releases);
  void start_store(const Moment& store);
  void finish_stores(int wave);

  // gfx90a's blocks share one cache, so a release is only a wait for the wave's stores, and the
  // compiler drops even that if there are none. Its atomic and volatile stores are plain ones.
  bool has_one_cache() const { return has_one_cache_; }
  // Whether any wave of the block has done what may be a fence for the whole device.
  bool has_fenced() const { return has_fenced_; }

  Message message_of(const Moment& sender) const;
  // Adds `other` to the message, as an atomic does with the value that it updates.
  void merge(Message& message, const Message& other) const;
  void receive(int wave, const Message& message);

  bool has_seen(int wave, const Moment& access) const;
  bool knows_released(int wave, const Moment& access) const {
    return access.is_in(waves_[wave].released);
  }
  Time last_acquire(int wave) const { return waves_[wave].last_acquire; }
  bool has_acquired(const Moment& access) const { return access.is_in(acquired_); }

 private:
  struct Knowledge {
    Clock seen, released;
    bool has_changed_since_barrier = false;
    Time last_acquire = 0;
    Time first_unfinished_store = 0;
  };

  void add_to(Clock& seen, Clock& released, const Message& message) const;

  const bool has_one_cache_ = target().features & kGfx90aCaches;
  uint32_t block_ = 0;
  Time now_ = 0;
  bool has_fenced_ = false;
  // What waves had seen at their fences that acquire. Each empties the cache of the whole block.
  Clock acquired_;
  std::vector<Knowledge> waves_;
};

}  // namespace emulator::races
