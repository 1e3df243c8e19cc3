// How taint comes out of global memory, and goes back into it.
#pragma once

#include "checks/taint/wave_taint.h"

namespace emulator::taint {

// The tainted bits among those that a lane stores from this register.
inline u32 stored_bits(const VectorTaint& data, const event::Store& store, int lane) {
  return data.bits_at(lane) >> store.shift & ~0u >> 8 * (4 - std::min(store.access.bytes, 4u));
}

// Whether it is an AND or an OR, with which a program may give a word its bits one by one.
inline bool sets_bits(const event::Atomic& atomic) {
  const u64 result = atomic.apply(0b1100, 0b1010, 0);
  return result == 0b1000 || result == 0b1110;
}

// Adds the taint of each word that is loaded, and says whether there is any.
bool read_global(Wave& wave, Reads& reads, const Access& access, VectorTaint* words);
// Here each word is one lane of `words`.
void read_global(Wave& wave, Reads& reads, const event::ScalarLoad& load, VectorTaint& words);

// `taint` is null for a wave that has none.
void write_global(Wave& wave, WaveTaint* taint, const event::Store& store);
void update_global(Wave& wave, Reads& reads, WaveTaint* taint, const event::Atomic& atomic,
                   VectorTaint* returned);

}  // namespace emulator::taint
