#include "checks/bounds.h"

#include <cinttypes>
#include <cstdio>

#include "engine/block.h"
#include "engine/stack.h"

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

Stop stop_outside(const Wave& wave, int lane, const char* noun, uint32_t bytes,
                  const std::string& where) {
  return stop_at(wave, lane, Outcome::bad_address, kOutOfBounds,
                 noun + (" of " + bytes_text(bytes)) + " " + where);
}

Stop stop_for_stray_lane(const Wave& wave, const Access& access, const char* noun) {
  const int lane = first_lane(access.stray_lanes);
  const std::string memory =
      "the block's " + bytes_text(wave.block->shared_bytes()) + " of shared memory";
  return stop_outside(wave, lane, noun, access.bytes,
                      outside(int32_t(access.offsets[lane]), memory));
}

Stop stop_outside_private(const Wave& wave, int lane, const char* noun, uint32_t bytes,
                          int32_t offset) {
  const std::string size = bytes_text(wave.private_bytes);
  Stop stop = stop_outside(wave, lane, noun, bytes,
                           outside(offset, "the thread's " + size + " of private memory"));
  // No frame is so large that a call could take the stack further than this.
  constexpr int32_t kFarthestFrame = 256 << 10;
  if (wave.block->dispatch().launch.kernel.has_dynamic_stack && offset >= 0 &&
      offset < kFarthestFrame) {
    stop.fault.code = kStackOverflow;
    stop.fault.message +=
        ", so its stack overflows: hipLimitStackSize is " + bytes_text(stack_limit);
  }
  return stop;
}

// The usual case needs no look at each lane.
[[gnu::always_inline]] inline bool is_in_one_allocation(Wave& wave, const Access& access) {
  const uint64_t first = access.addresses[0];
  return access.is_contiguous &&
         wave.block->allocations().find(first).holds(first, kLanes * access.bytes);
}

[[gnu::noinline]] void check_global_and_private(Wave& wave, const Access& access,
                                                const char* noun) {
  AllocationCache& allocations = wave.block->allocations();
  const uint32_t bytes = access.bytes;
  Allocation allocation;
  for (const int lane : lanes_of(access.global_lanes())) {
    const uint64_t address = access.address(lane);
    if (allocation.holds(address, bytes)) continue;
    allocation = allocations.find(address);
    if (!allocation.holds(address, bytes)) {
      throw stop_outside(wave, lane, noun, bytes, describe_global(address));
    }
  }
  for (const int lane : lanes_of(access.private_lanes)) {
    if (uint64_t{access.offsets[lane]} + bytes <= wave.private_bytes) continue;
    throw stop_outside_private(wave, lane, noun, bytes, access.offsets[lane]);
  }
}

void check_change(Wave& wave, const Access& access, const char* noun) {
  if (is_in_one_allocation(wave, access)) return;
  check_global_and_private(wave, access, noun);
  if (access.stray_lanes) throw stop_for_stray_lane(wave, access, noun);
}

[[gnu::noinline]] void check_widened_load(Wave& wave, Allocation padded, uint64_t address,
                                          uint32_t bytes) {
  // There are only loads of 1, 2, 4, 8 and 16 words. The compiler takes the next larger one
  // when the address is aligned to it, since that cannot reach another page.
  const uint64_t unit = bytes > 8 && address % bytes == 0 ? bytes : 4;
  const bool uses_upper_half = padded.holds(address, bytes == 4 ? 1 : bytes / 2 + 1);
  padded.size += -(padded.start + padded.size) % unit;
  if (!uses_upper_half || !padded.holds(address, bytes)) {
    throw stop_outside(wave, first_lane(wave.exec()), "a read", bytes, describe_global(address));
  }
}

}  // namespace

// Hardware ignores a read outside shared memory, and the compiler makes such reads for lanes whose
// result is not needed. So it is a fault only once the value is used.
void Bounds::on(Wave& wave, const event::Load& load) {
  const Access& access = load.access;
  if (is_in_one_allocation(wave, access)) return;
  check_global_and_private(wave, access, "a read");
  for (int word = 0; access.stray_lanes && word < access.words(); ++word) {
    wave.block->observer<Taint>().deferred.add(wave, word, access.stray_lanes, [&] {
      return stop_for_stray_lane(wave, access, "a read");
    });
  }
}

void Bounds::on(Wave& wave, const event::Store& store) {
  check_change(wave, store.access, "a write");
}

void Bounds::on(Wave& wave, const event::Atomic& atomic) {
  check_change(wave, atomic.access, "an atomic update");
  for (const int lane : lanes_of(atomic.access.lanes)) {
    if (atomic.access.addresses[lane] & (atomic.access.bytes - 1)) {
      throw stop_at(wave, lane, Outcome::bad_address, kLaunchFailed,
                    "the address of an atomic update is not a multiple of its size");
    }
  }
}

void Bounds::on(Wave& wave, const event::ScalarLoad& load) {
  const uint32_t bytes = 4 * load.out.count;
  const Allocation& allocation = wave.block->allocations().find(load.address);
  if (!allocation.holds(load.address, bytes))
    check_widened_load(wave, allocation, load.address, bytes);
}

}  // namespace emulator
