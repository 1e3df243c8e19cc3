// Finds two waves that use a byte of shared memory with no barrier between, where one changes it.
// A write that races stops the kernel. A read that does is a deferred fault.
#pragma once

#include "isa/common/events.h"

namespace emulator {

class SharedRaces {
 public:
  void on(Block& block, const event::BlockStart&);
  void on(Block& block, const event::Barrier&);
  template <typename Event>
    requires requires(Event event) { event.access; }
  void on(Wave& wave, const Event& event) {
    if (event.access.shared_lanes && is_on_) check(wave, event);
  }

 private:
  // For each of a word's four bytes, 16 bits: one for each wave of the block.
  using Waves = uint64_t;
  static_assert(kMaxWaves <= 16);

  struct Accesses {
    Waves waves = 0;
    // The address of the first instruction among them.
    uint32_t first = 0;
  };

  struct Word {
    // The interval between barriers that the accesses belong to.
    uint64_t epoch = 0;
    // Exchanges and compare-and-swaps are `swaps`, and other atomics are `updates`.
    Accesses reads, writes, updates, swaps;
  };

  void check(Wave& wave, const event::Load& load);
  void check(Wave& wave, const event::Store& store);
  void check(Wave& wave, const event::Atomic& atomic);
  Word& word_at(uint32_t offset);

  bool is_on_ = false;
  std::vector<Word> words_;
  uint64_t epoch_ = 0;
  // For each wave, those that it can race with: all others, less any that took the same lock.
  std::array<Waves, kMaxWaves> unordered_{};
};

}  // namespace emulator
