// Tells the race, taint and hang checks of each load and store, before its bytes move.
#pragma once

#include "engine/access.h"

namespace emulator {

// A wave that reads what other blocks write may be waiting for them, so it gives way sooner.
void note_polling(Wave& wave);

// `first` is the first vector register that the access fills, or that holds its data.
void note_load(Wave& wave, const Access& access, int first);
// `shift` is where the data starts within its register.
void note_store(Wave& wave, const Access& access, int first, int shift);

}  // namespace emulator
