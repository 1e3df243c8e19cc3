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

Stop stop_outside(const Wave& wave, int lane, Use use, uint32_t bytes, const std::string& where) {
  constexpr const char* kNouns[] = {"a read of ", "a write of ", "an atomic update of "};
  return stop_at(wave, lane, Outcome::bad_address, kOutOfBounds,
                 kNouns[int(use)] + bytes_text(bytes) + " " + where);
}

Mask lanes_in_window(const Access& access, uint64_t window) {
  Lanes is_inside;
  EACH_LANE(lane) is_inside[lane] = access.addresses[lane] >> 32 == window >> 32;
  return nonzero(is_inside) & access.lanes;
}

// Hardware ignores a read outside shared memory, and the compiler makes such reads for lanes whose
// result is not needed. So it is a fault only once the value is used.
void locate_shared(Wave& wave, Access& access) {
  SharedMemory& shared = wave.block->shared();
  const uint32_t size = shared.size(), bytes = access.bytes;
  const auto start = reinterpret_cast<uint64_t>(shared.at(0));
  for (const int lane : lanes_of(access.shared_lanes)) {
    const uint32_t offset = access.addresses[lane];
    if (uint64_t{offset} + bytes > size) [[unlikely]] {
      const auto stop = [&] {
        const std::string memory = "the block's " + bytes_text(size) + " of shared memory";
        return stop_outside(wave, lane, access.use, access.bytes, outside(int32_t(offset), memory));
      };
      if (access.use != Use::read) throw stop();
      access.stray = wave.block->doubts().hold(wave, stop);
    }
    access.addresses[lane] = start + std::min(offset, size);
  }
}

void locate_private(Wave& wave, Access& access) {
  for (const int lane : lanes_of(access.private_lanes)) {
    const uint32_t offset = access.addresses[lane], size = wave.private_bytes;
    if (uint64_t{offset} + access.bytes > size) {
      const std::string memory = "the thread's " + bytes_text(size) + " of private memory";
      throw stop_outside(wave, lane, access.use, access.bytes, outside(int32_t(offset), memory));
    }
    access.addresses[lane] =
        reinterpret_cast<uint64_t>(&wave.private_memory[size_t{size} * lane + offset]);
  }
}

void check_global(Wave& wave, Access& access, Mask lanes) {
  Allocation allocation;
  for (const int lane : lanes_of(lanes)) {
    const uint64_t address = access.addresses[lane];
    if (allocation.holds(address, access.bytes)) continue;
    allocation = wave.block->allocations().find(address);
    if (!allocation.holds(address, access.bytes)) {
      throw stop_outside(wave, lane, access.use, access.bytes, describe_global(address));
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
  locate_shared(wave, access);
  locate_private(wave, access);
}

bool locate_contiguous(Wave& wave, uint64_t first, Access& access) {
  access.addresses[0] = first;
  access.shared_lanes = access.private_lanes = 0;
  access.is_contiguous = wave.block->allocations().find(first).holds(first, kLanes * access.bytes);
  return access.is_contiguous;
}

const void* locate_scalar(Wave& wave, uint64_t address, uint32_t bytes) {
  Allocation padded = wave.block->allocations().find(address);
  if (padded.holds(address, bytes)) [[likely]]
    return reinterpret_cast<const void*>(address);
  // There are only loads of 1, 2, 4, 8 and 16 words. The compiler takes the next larger one
  // when the address is aligned to it, since that cannot reach another page.
  const uint64_t unit = bytes > 8 && address % bytes == 0 ? bytes : 4;
  const bool uses_upper_half = padded.holds(address, bytes == 4 ? 1 : bytes / 2 + 1);
  padded.size += -(padded.start + padded.size) % unit;
  if (!uses_upper_half || !padded.holds(address, bytes)) {
    throw stop_outside(wave, first_lane(wave.exec()), Use::read, bytes, describe_global(address));
  }
  return reinterpret_cast<const void*>(address);
}

void AllocationCache::reset(std::vector<Allocation> own) {
  own_ = std::move(own);
  recent_.fill({});
}

Allocation AllocationCache::look_up(uint64_t address) const {
  for (const Allocation& each : own_) {
    if (each.holds(address, 1)) return each;
  }
  return allocation_at(address).value_or(Allocation{});
}

}  // namespace emulator
