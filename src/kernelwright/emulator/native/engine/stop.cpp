#include "engine/stop.h"

#include "engine/block.h"

namespace emulator {

Stop stop_at(const Wave& wave, int lane, Outcome outcome, const char* code, std::string message) {
  Fault fault{code, std::move(message)};
  fault.block = wave.block->position();
  fault.thread = wave.block->thread(wave.index * kLanes + lane % kLanes);
  fault.places = {{"here", wave.stack()}};
  return {outcome, fault};
}

void refuse(const Wave& wave, const std::string& what) {
  throw stop_at(wave, first_lane(wave.exec()), Outcome::not_emulated, kNotEmulated,
                what + " is not emulated");
}

void stop_for_taint(const Wave& wave, int lane, Origin origin, const char* use) {
  if (origin & kDoubtful) throw wave.block->doubts().stop_for(origin);
  const std::string message = "a value read from shared memory that nobody wrote reaches ";
  Stop stop = stop_at(wave, lane, Outcome::faulted, kUninitialised, message + use);
  stop.fault.places = {{"the read", {origin}}, {"its use", wave.stack()}};
  throw stop;
}

void require_sound(Wave& wave, int first, int count, Mask lanes, const char* use) {
  for (int index = first; wave.taint && index < first + count; ++index) {
    const Origin* origins = wave.taint->vector(index);
    if (const Mask tainted = nonzero(origins) & lanes) {
      stop_for_taint(wave, first_lane(tainted), origins[first_lane(tainted)], use);
    }
  }
}

void require_sound_scalars(Wave& wave, int first, int count, const char* use) {
  for (int index = first; wave.taint && index < first + count; ++index) {
    if (wave.taint->scalar_bits[index]) {
      stop_for_taint(wave, first_lane(wave.exec()), wave.taint->scalar_origins[index], use);
    }
  }
}

}  // namespace emulator
