// A block's shared memory, with a record of who touched each byte since the last barrier.
#pragma once

#include <array>
#include <vector>

#include "engine/wave.h"

namespace emulator {

class SharedMemory {
 public:
  enum class Atomic { plain, exchange, compare_and_swap };

  // Trusted memory counts as written, and has no races.
  void reset(uint32_t bytes, bool is_trusted);
  void reset_as_trusted_copy(const SharedMemory& original);
  void pass_barrier();

  uint32_t size() const { return size_; }
  uint8_t* at(uint32_t offset) { return bytes_.data() + offset; }

  // Each of these notes an access of up to four bytes, before it is made. A write that races stops
  // the kernel, and a read that does is tainted.
  // A value counts as tainted only if none of its bytes was written: structs have padding.
  Origin note_read(const Wave& wave, int lane, uint32_t offset, uint32_t bytes);
  void note_write(const Wave& wave, int lane, uint32_t offset, uint32_t bytes, uint32_t value,
                  Origin origin);
  Origin note_atomic(const Wave& wave, int lane, uint32_t offset, Atomic kind, Origin origin);

 private:
  // For each of a word's four bytes, 16 bits: one for each wave of the block.
  using Waves = uint64_t;

  struct Users {
    Waves waves = 0;
    // The address of the first instruction among their accesses.
    uint32_t first = 0;
  };

  struct Word {
    // The stretch between barriers that the users belong to.
    uint64_t phase = 0;
    Users readers, writers, updaters, swappers;
    // The bytes that hold a sound value, in the form of `Waves`; and why the others do not.
    Waves sound = 0;
    Origin origin = 0;
  };

  Word& word_at(uint32_t offset);
  Origin note_read_in_word(const Wave& wave, int lane, uint32_t offset, uint32_t bytes);
  void check(const Wave& wave, int lane, uint32_t offset, const char* verb, const Users& users,
             Waves bytes, const char* other_access) const;

  std::vector<uint8_t> bytes_;
  std::vector<Word> words_;
  uint32_t size_ = 0;
  bool is_trusted_ = false;
  uint64_t phase_ = 0;
  uint64_t first_phase_ = 0;
  // For each wave, those that it may still race with: all others, less any it has met at a lock.
  std::array<Waves, kMostThreads / kLanes> rivals_{};
};

}  // namespace emulator
