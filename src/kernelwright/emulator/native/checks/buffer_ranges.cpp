#include "checks/buffer_ranges.h"

#include "checks/stray_addresses.h"
#include "engine/block.h"

namespace emulator {
namespace {

constexpr uint32_t kTwoGigabytes = 1u << 31;
// Triton gives every buffer this size, and a masked lane the offset of 2 GB.
constexpr uint32_t kTritonsSize = kTwoGigabytes - 2;
// An instruction may add its own offset, of 12 bits, to a masked lane's.
constexpr uint32_t kMaskedOffsets = 1 << 12;
// Where no allocation tells the two apart, an offset from here on counts as negative.
constexpr uint32_t kFirstNegative = 3u << 30;

Mask dropped_by_accident(const Access& access) {
  if (access.buffer_bytes < kTritonsSize || access.buffer_bytes > kTwoGigabytes) return 0;
  const bool is_tritons = access.buffer_bytes == kTritonsSize;
  // Code written by hand masks a lane by adding 2 GB to its offset, or with -1. For Triton's
  // tensors of bytes, -1 is an index.
  const uint32_t masked_offsets = is_tritons ? kMaskedOffsets : kFirstNegative - kTwoGigabytes;
  const bool minus_one_masks = !is_tritons || access.bytes > 1;
  Lanes is_accident;
  EACH_LANE(lane) {
    const uint32_t offset = access.offsets[lane];
    const bool is_masked =
        offset - kTwoGigabytes < masked_offsets || (minus_one_masks && offset == ~0u);
    is_accident[lane] = !is_masked && (is_tritons || offset >= kTwoGigabytes);
  }
  return nonzero(is_accident) & access.dropped_lanes;
}

uint64_t address_with_sign(const Access& access, int lane) {
  return access.buffer_start + int32_t(access.offsets[lane]);
}

// Whether the address is in the allocation that the buffer starts in, or at the end of.
bool is_in_same_allocation(Wave& wave, const Access& access, uint64_t address) {
  const Allocation& allocation = wave.block->allocations().find(address);
  return allocation.holds(address, access.bytes) && allocation.holds(access.buffer_start, 0);
}

Stop stop_for_lane(Wave& wave, const Access& access, int lane, const char* noun,
                   const char* effect) {
  const auto stop = [&](const char* code, const std::string& where) {
    return stop_at(wave, lane, Outcome::bad_address, code,
                   noun + (" of " + bytes_text(access.bytes)) + " " + where +
                       ", and the range check of AMD's buffer instructions silently " + effect);
  };
  const uint32_t offset = access.offsets[lane];
  const std::string negative = "has the negative offset " + std::to_string(int32_t(offset));
  if (is_in_same_allocation(wave, access, address_with_sign(access, lane))) {
    return stop(kNegativeOffset, "is within its allocation, but " + negative + " from its pointer");
  }
  if (is_in_same_allocation(wave, access, access.addresses[lane])) {
    return stop(kLargeOffset, "is within its allocation, but has the offset " +
                                  std::to_string(offset) + " from its pointer, 2 GB or more");
  }
  if (offset < kFirstNegative) {
    return stop(kOutOfBounds, "is outside its allocation, with the offset " +
                                  std::to_string(offset) + " from its pointer");
  }
  return stop(kHiddenIndex, "is before the start of its allocation: it " + negative);
}

}  // namespace

void BufferRanges::check_read(Wave& wave, const Access& access) {
  const Mask lanes = dropped_by_accident(access);
  if (!lanes) return;
  const auto describe = [&](int lane) {
    return stop_for_lane(wave, access, lane, "a read", "gives 0 for it");
  };
  for (const int lane : lanes_of(lanes)) {
    if (!is_in_same_allocation(wave, access, address_with_sign(access, lane))) {
      return fail(*wave.block, describe(lane));
    }
  }
  // The program may read there, so the 0 does harm only if it is used.
  for (int word = 0; word < access.words(); ++word) {
    wave.block->observer<Taint>().deferred.add(wave, word, lanes,
                                               [&] { return describe(first_lane(lanes)); });
  }
}

void BufferRanges::check_change(Wave& wave, const Access& access, const char* noun) {
  if (const Mask lanes = dropped_by_accident(access)) {
    fail(*wave.block, stop_for_lane(wave, access, first_lane(lanes), noun, "drops it"));
  }
}

}  // namespace emulator
