#include "engine/memory_notes.h"

#include "engine/block.h"
#include "engine/hang_check.h"
#include "engine/stop.h"

namespace emulator {
namespace {

constexpr int kPollingCost = 64;

int words_in(const Access& access) { return (access.bytes + 3) / 4; }

Origin& private_origin(Wave& wave, const Access& access, int lane, int word) {
  return wave.taint->private_words[(access.pointer(lane) - wave.private_memory.data()) / 4 + word];
}

}  // namespace

void note_polling(Wave& wave) {
  wave.block->note_polling();
  wave.spend(kPollingCost);
}

void note_load(Wave& wave, const Access& access, int first) {
  if (!access.shared_lanes && !wave.taint) return;
  if (HangCheck* check = hang_check_of(wave)) check->note_read(access);
  SharedMemory& shared = wave.block->shared();
  const uint32_t bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < words_in(access); ++word) {
    Lanes origins;
    broadcast(0, origins);
    Origin any = 0;
    for (const int lane : lanes_of(access.shared_lanes)) {
      const uint32_t offset = access.pointer(lane) - shared.at(0) + 4 * word;
      const bool is_stray = offset + bytes > shared.size();
      any |= origins[lane] = is_stray ? access.stray : shared.note_read(wave, lane, offset, bytes);
    }
    for (const int lane : lanes_of(wave.taint ? access.private_lanes : 0)) {
      origins[lane] = private_origin(wave, access, lane, word);
    }
    if (any || wave.taint)
      copy_lanes(access.lanes, origins, wave.start_taint().vector(first + word));
  }
}

void note_store(Wave& wave, const Access& access, int first, int shift) {
  if (!access.shared_lanes && !wave.taint) return;
  if (HangCheck* check = hang_check_of(wave)) check->note_store(access, first, shift);
  require_sound(wave, first, words_in(access), access.global_lanes(), "a store to global memory");
  SharedMemory& shared = wave.block->shared();
  const uint32_t bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < words_in(access); ++word) {
    const uint32_t* values = wave.vector(first + word);
    const Origin* origins = wave.taint ? wave.taint->vector(first + word) : nullptr;
    for (const int lane : lanes_of(access.shared_lanes)) {
      const uint32_t offset = access.pointer(lane) - shared.at(0) + 4 * word;
      shared.note_write(wave, lane, offset, bytes, values[lane] >> shift,
                        origins ? origins[lane] : 0);
    }
    // Taint is kept for whole words, so a smaller store, whose neighbours may be sound, clears it.
    for (const int lane : lanes_of(origins ? access.private_lanes : 0)) {
      private_origin(wave, access, lane, word) = bytes == 4 ? origins[lane] : 0;
    }
  }
}

}  // namespace emulator
