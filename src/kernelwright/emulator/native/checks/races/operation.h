// A load, a store or an atomic, in one form.
#pragma once

#include "isa/common/events.h"

namespace emulator::races {

// One bit for each of up to 64 bytes.
using Bytes = uint64_t;

inline Bytes first_bytes(uint32_t count) { return ~Bytes{0} >> (64 - count); }

// For a lane in shared memory, it is the same in every block.
inline uint64_t flat_address(const Access& access, int lane) {
  return has_lane(access.shared_lanes, lane) ? kSharedWindow + access.offsets[lane]
                                             : access.address(lane);
}

enum class Kind : uint8_t { read, update, write };

struct Operation {
  const Access& access;
  const event::Store* store = nullptr;
  const event::Atomic* atomic = nullptr;

  Kind kind() const { return store ? Kind::write : atomic ? Kind::update : Kind::read; }
  bool returns_old_value() const { return atomic && atomic->out.exists(); }
  // Those of the lane's bytes that are about to get another value.
  Bytes changed_bytes(Wave& wave, int lane) const {
    if (!store && !atomic) return 0;
    uint32_t before[4] = {}, after[4] = {};
    std::memcpy(before, access.pointer(lane), access.bytes);
    if (atomic) {
      const u64 updated = atomic->apply(before[0] | u64{before[1]} << 32,
                                        wave.lane_value(atomic->data, access.words(), lane),
                                        wave.lane_value(atomic->expected, access.words(), lane));
      std::memcpy(after, &updated, sizeof updated);
    }
    for (int word = 0; store && word < access.words(); ++word) {
      after[word] = wave.vector(store->data + word)[lane] >> store->shift;
    }
    Bytes changed = 0;
    for (uint32_t byte = 0; byte < access.bytes; ++byte) {
      changed |= Bytes{u8((before[byte / 4] ^ after[byte / 4]) >> byte % 4 * 8) != 0} << byte;
    }
    return changed;
  }
};

}  // namespace emulator::races
