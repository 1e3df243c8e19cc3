#include "engine/access.h"

#include <cinttypes>
#include <cstdio>

#include "engine/block.h"
#include "engine/stop.h"

namespace emulator {
namespace {

std::string bytes_text(int64_t count) {
  return std::to_string(count) + (count == 1 ? " byte" : " bytes");
}

std::string outside(int64_t offset, const std::string& memory) {
  return "at byte " + std::to_string(offset) + " is outside " + memory;
}

std::string describe_global(uint64_t address) {
  if (const auto near = allocation_near(address)) {
    const std::string allocation = "an allocation of " + bytes_text(near->size);
    if (near->is_freed) return "is to " + allocation + " that has been freed";
    return outside(address - near->start, allocation);
  }
  char text[32];
  std::snprintf(text, sizeof text, "at 0x%" PRIx64, address);
  constexpr uint64_t kNeverMapped = 64 << 10;
  if (address < kNeverMapped) return std::string(text) + " goes through a null pointer";
  return std::string(text) + " is not in GPU memory: the pointer is the host's, or a wild one";
}

[[noreturn]] void stop_outside(const Wave& wave, int lane, const char* noun, uint32_t bytes,
                               const std::string& where) {
  throw stop_at(wave, lane, Outcome::bad_address, kOutOfBounds,
                std::string(noun) + " of " + bytes_text(bytes) + " " + where);
}

Mask lanes_in_window(const Access& access, uint64_t window) {
  Lanes is_inside;
  EACH_LANE(lane) is_inside[lane] = access.addresses[lane] >> 32 == window >> 32;
  return nonzero(is_inside) & access.lanes;
}

// For shared and private memory. `stride` is the distance between the lanes' own parts.
void locate_in(const Wave& wave, Access& access, Mask lanes, uint8_t* start, uint32_t size,
               uint32_t stride, const char* owner, const char* kind) {
  for (const int lane : lanes_of(lanes)) {
    const uint32_t offset = access.addresses[lane];
    if (uint64_t{offset} + access.bytes > size) {
      const std::string memory = owner + bytes_text(size) + " of " + kind + " memory";
      stop_outside(wave, lane, access.noun, access.bytes, outside(int32_t(offset), memory));
    }
    access.addresses[lane] = reinterpret_cast<uint64_t>(start + size_t{stride} * lane + offset);
  }
}

bool is_contiguous(const Access& access) {
  uint64_t differences = 0, expected = access.addresses[0];
  for (const uint64_t address : access.addresses) {
    differences |= address ^ expected;
    expected += access.bytes;
  }
  return differences == 0;
}

void check_global(Wave& wave, Access& access, Mask lanes) {
  AllocationCache& cache = wave.block->allocations();
  const Allocation* allocation = &cache.find(access.addresses[first_lane(lanes)]);
  access.is_contiguous = lanes == kAllLanes && is_contiguous(access) &&
                         allocation->holds(access.addresses[0], kLanes * access.bytes);
  if (access.is_contiguous) return;
  for (const int lane : lanes_of(lanes)) {
    const uint64_t address = access.addresses[lane];
    if (allocation->holds(address, access.bytes)) continue;
    allocation = &cache.find(address);
    if (!allocation->holds(address, access.bytes)) {
      stop_outside(wave, lane, access.noun, access.bytes, describe_global(address));
    }
  }
}

}  // namespace

void locate(Wave& wave, Segment segment, Access& access) {
  const auto lanes_in = [&](Segment wanted, uint64_t window) {
    if (segment == Segment::flat) return lanes_in_window(access, window);
    return segment == wanted ? access.lanes : 0;
  };
  access.shared_lanes = lanes_in(Segment::shared, kSharedWindow);
  access.private_lanes = lanes_in(Segment::scratch, kPrivateWindow);
  access.is_contiguous = false;
  if (const Mask lanes = access.global_lanes()) check_global(wave, access, lanes);
  if (access.shared_lanes) {
    SharedMemory& shared = wave.block->shared();
    locate_in(wave, access, access.shared_lanes, shared.at(0), shared.size(), 0, "the block's ",
              "shared");
  }
  if (access.private_lanes) {
    locate_in(wave, access, access.private_lanes, wave.private_memory.data(), wave.private_bytes,
              wave.private_bytes, "the thread's ", "private");
  }
}

const void* locate_scalar(Wave& wave, uint64_t address, uint32_t bytes) {
  Allocation padded = wave.block->allocations().find(address);
  // There are only loads of 1, 2, 4, 8 and 16 words. The compiler takes the next larger one
  // when the address is aligned to it, since that cannot reach another page.
  const uint64_t unit = bytes > 8 && address % bytes == 0 ? bytes : 4;
  const bool uses_upper_half = padded.holds(address, bytes == 4 ? 1 : bytes / 2 + 1);
  padded.size += -(padded.start + padded.size) % unit;
  if (!uses_upper_half || !padded.holds(address, bytes)) {
    stop_outside(wave, first_lane(wave.exec()), "a read", bytes, describe_global(address));
  }
  return reinterpret_cast<const void*>(address);
}

void AllocationCache::reset(std::vector<Allocation> own) {
  own_ = std::move(own);
  recent_.fill({});
}

const Allocation& AllocationCache::find(uint64_t address) {
  Allocation& entry = recent_[(address >> 16) % recent_.size()];
  if (entry.holds(address, 1)) return entry;
  for (const Allocation& each : own_) {
    if (each.holds(address, 1)) return entry = each;
  }
  return entry = allocation_at(address).value_or(Allocation{});
}

}  // namespace emulator
