// The accesses that later ones may race with, for each line of 64 bytes of one memory.
#pragma once

#include <unordered_map>

#include "checks/races/operation.h"
#include "checks/races/ordering.h"

namespace emulator::races {

constexpr uint64_t kLineBytes = 64;

// An instruction, with the calls that led to it: see `Suspects::site_of`.
using Site = uint32_t;

// For whom an access is atomic, as far as its instruction shows.
enum class Scope : uint8_t {
  plain,
  // A store on gfx90a.
  unknown,
  // A volatile access to shared memory. Most are meant only for the lanes of one wave.
  wave,
  block,
  device,
};

// One instruction's use of one line.
struct Use : Moment {
  Kind kind;
  Scope scope;
  // For an atomic: whether it returns the old value, and is part of a compare-and-swap loop.
  bool returns = false;
  bool is_in_loop = false;
  // Whether it is an atomic that has never changed these bytes, and so counts as a read.
  bool is_idle_atomic = false;
  // For a read: whether `current` is by its own wave since the barrier, and not just by its block.
  bool follows_own_write = false;
  Site site;
  Bytes bytes = 0;
  // For a change, the bytes that still hold its value. For a read, those that it or its block had
  // written, so that the same value from another writer makes no difference.
  Bytes current = 0;
};

// Bytes whose readers get a message.
struct Signal {
  Bytes bytes;
  Message message;
};

struct LineHistory {
  // The oldest is first.
  std::vector<Use> uses;
  std::vector<Signal> signals;
};

class History {
 public:
  LineHistory& line(uint64_t number) { return pages_[number / kLines][number % kLines]; }

 private:
  static constexpr uint64_t kLines = 8;
  std::unordered_map<uint64_t, std::array<LineHistory, kLines>> pages_;
};

}  // namespace emulator::races
