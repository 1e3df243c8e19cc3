// Addresses in a buffer, which four scalar registers describe. Hardware drops what is outside its
// range: a read gives 0, and a write is lost.

#include "engine/block.h"
#include "isa/cdna/address.h"

namespace emulator {
namespace {

struct Buffer {
  explicit Buffer(const u32* words)
      : start(words[0] | u64{u16(words[1])} << 32),
        stride(words[1] >> 16 & 0x3fff),
        // Even instructions that convert nothing take a buffer with no data format as empty.
        records(words[3] >> 15 & 0xf ? words[2] : 0),
        is_swizzled(words[1] >> 31),
        adds_lane(words[3] & kPerLaneBuffer) {}

  u64 start;
  u32 stride;
  // They are bytes, unless the buffer has a stride and the instruction an index.
  u32 records;
  bool is_swizzled;
  bool adds_lane;
};

// The lanes whose offset is this or more.
Mask lanes_from(const u32* offsets, int64_t first) {
  if (first <= 0) return kAllLanes;
  Lanes is_past;
  EACH_LANE(lane) is_past[lane] = offsets[lane] > u32(first - 1);
  return nonzero(is_past);
}

// `room` is how many bytes of the range are left after the offset that all lanes share.
void drop_by_offset(Access& access, int64_t room) {
  access.dropped_lanes = access.lanes & lanes_from(access.offsets, room - access.bytes + 1);
  if (!access.dropped_lanes || access.bytes <= 4) return;
  access.is_cut = access.dropped_lanes & ~lanes_from(access.offsets, room - 3);
}

}  // namespace

void Address::locate_in_buffer(Wave& wave, int64_t more, Access& access) const {
  const Buffer described(wave.scalars + buffer.index);
  if (described.is_swizzled) refuse(wave, "a swizzled buffer");
  if (described.adds_lane) refuse(wave, "a buffer with ADD_TID_ENABLE");
  for (const int half : {0, 2}) {
    const Operand pair = scalar_operand(buffer.index + half, 2);
    notify(wave, event::OperandUse{{}, pair, event::OperandUse::address});
  }
  // The sum of a lane's offset and the instruction's wraps at 32 bits. The scalar one does not.
  const u64 shared_offset = scalar.uniform(wave) + more, base = described.start + shared_offset;
  const int64_t room = described.records - shared_offset;
  const u32* offsets = wave.vector(vector.index + (has_index && has_offset));
  const u32 first = offsets[0] + offset, span = kLanes * access.bytes;
  if (access.may_copy_together() && has_offset && !has_index && int64_t{first} + span <= room &&
      is_ascending(offsets, 1, access.bytes)) {
    access.addresses[0] = base + first;
    access.is_contiguous = true;
    return;
  }

  const u32 used = has_offset ? ~0u : 0, fixed = offset;
  EACH_LANE(lane) access.offsets[lane] = (offsets[lane] & used) + fixed;
  EACH_LANE(lane) access.addresses[lane] = base + access.offsets[lane];
  access.buffer_start = base;
  if (has_index && described.stride) {
    const u32* indexes = wave.vector(vector.index);
    EACH_LANE(lane) access.addresses[lane] += u64{indexes[lane]} * described.stride;
    access.dropped_lanes = access.lanes & lanes_from(indexes, described.records);
    access.buffer_bytes = 0;
  } else {
    drop_by_offset(access, room);
    access.buffer_bytes = described.records;
  }
  access.lanes &= ~access.dropped_lanes;
}

}  // namespace emulator
