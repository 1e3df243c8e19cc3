#include "checks/bounds.h"

#include "checks/stray_addresses.h"
#include "engine/block.h"
#include "engine/stack.h"
#include "engine/waivers.h"

namespace emulator {
namespace {

Stop stop_outside(const Wave& wave, int lane, const char* noun, uint32_t bytes,
                  const StrayAddress& where) {
  return stop_at(wave, lane, Outcome::bad_address, where.code,
                 noun + (" of " + bytes_text(bytes)) + " " + where.text);
}

Stop stop_outside_private(const Wave& wave, int lane, const char* noun, uint32_t bytes,
                          int32_t offset) {
  const std::string size = bytes_text(wave.private_bytes);
  Stop stop = stop_outside(
      wave, lane, noun, bytes,
      {kOutOfBounds, outside_text(offset, "the thread's " + size + " of private memory")});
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

Stop stop_for_lane(const Wave& wave, const Access& access, int lane, const char* noun) {
  if (has_lane(access.global_lanes(), lane)) {
    return stop_outside(wave, lane, noun, access.bytes,
                        describe_stray(access.address(lane), access.bytes));
  }
  if (has_lane(access.private_lanes, lane)) {
    return stop_outside_private(wave, lane, noun, access.bytes, access.offsets[lane]);
  }
  const std::string memory =
      "the block's " + bytes_text(wave.block->shared_bytes()) + " of shared memory";
  return stop_outside(wave, lane, noun, access.bytes,
                      {kOutOfBounds, outside_text(int32_t(access.offsets[lane]), memory)});
}

// This is asked before the fault is described, which takes a search of all allocations.
bool may_overrun(const Wave& wave) {
  Fault fault{kOutOfBounds};
  fault.places = {{"here", wave.stack(), wave.block->code().file()}};
  return !wave.block->is_copy() && is_waived(fault);
}

void reject_lanes(Wave& wave, Access& access, Mask lanes, const char* noun) {
  if (!lanes) return;
  if (!may_overrun(wave)) throw stop_for_lane(wave, access, first_lane(lanes), noun);
  access.divert(lanes);
}

// The usual case needs no look at each lane.
[[gnu::always_inline]] inline bool is_in_one_allocation(Wave& wave, const Access& access) {
  const uint64_t first = access.addresses[0];
  return access.is_contiguous &&
         wave.block->allocations().find(first).holds(first, kLanes * access.bytes);
}

// Those in global and private memory.
[[gnu::noinline]] Mask lanes_outside(Wave& wave, const Access& access) {
  AllocationCache& allocations = wave.block->allocations();
  const uint32_t bytes = access.bytes;
  Mask outside = 0;
  Allocation allocation;
  Mask elsewhere = access.global_lanes();
  if (elsewhere) {
    elsewhere = access.lanes_outside(allocations.find(access.address(first_lane(elsewhere))));
  }
  for (const int lane : lanes_of(elsewhere)) {
    const uint64_t address = access.address(lane);
    if (allocation.holds(address, bytes)) continue;
    allocation = allocations.find(address);
    outside |= Mask{!allocation.holds(address, bytes)} << lane;
  }
  for (const int lane : lanes_of(access.private_lanes)) {
    outside |= Mask{uint64_t{access.offsets[lane]} + bytes > wave.private_bytes} << lane;
  }
  return outside;
}

// For a lane that is outside: its bits that are, if it has the aligned word in which an allocation
// ends. Otherwise none.
uint32_t bits_past_the_end(Wave& wave, const Access& access, int lane) {
  const uint64_t address = access.address(lane);
  if (access.bytes != 4 || address % 4 || !has_lane(access.global_lanes(), lane)) return 0;
  const Allocation& allocation = wave.block->allocations().find(address);
  if (!allocation.holds(address, 1)) return 0;
  return ~0u << 8 * (allocation.start + allocation.size - address);
}

uint32_t changed_bits(Wave& wave, const event::Atomic& atomic, int lane) {
  const uint32_t data = wave.vector(atomic.data)[lane],
                 expected = wave.vector(atomic.expected)[lane];
  // Whether a swap succeeds depends on other blocks, but what it tries does not.
  if (atomic.kind == event::Atomic::compare_and_swap) return data ^ expected;
  uint32_t old;
  std::memcpy(&old, atomic.access.pointer(lane), sizeof old);
  return old ^ atomic.apply(old, data, expected);
}

// There are only loads of 1, 2, 4, 8 and 16 words. The compiler takes the next larger one when the
// address is aligned to it, since that cannot reach another page.
bool is_widened_load(Allocation padded, uint64_t address, uint32_t bytes) {
  const uint64_t unit = bytes > 8 && address % bytes == 0 ? bytes : 4;
  const bool uses_upper_half = padded.holds(address, bytes == 4 ? 1 : bytes / 2 + 1);
  padded.size += -(padded.start + padded.size) % unit;
  return uses_upper_half && padded.holds(address, bytes);
}

}  // namespace

void Bounds::on(Block& block, const event::BlockEnd&) {
  for (const auto& [address, read] : last_words_) {
    if (read) fail(block, *read);
  }
}

void Bounds::on(Wave& wave, const event::Load& load) {
  Access& access = load.access;
  if (is_in_one_allocation(wave, access)) return;
  // Hardware ignores a read outside shared memory, and the compiler makes such reads for lanes
  // whose result is not needed. So it is a fault only once the value is used.
  for (int word = 0; access.stray_lanes && word < access.words(); ++word) {
    wave.block->observer<Taint>().deferred.add(wave, word, access.stray_lanes, [&] {
      return stop_for_lane(wave, access, first_lane(access.stray_lanes), "a read");
    });
  }
  Mask outside = lanes_outside(wave, access);
  for (const int lane : lanes_of(outside)) {
    if (!bits_past_the_end(wave, access, lane)) continue;
    outside &= ~(Mask{1} << lane);
    if (wave.current->starts_atomic_loop || last_words_.contains(access.address(lane))) continue;
    last_words_[access.address(lane)] = stop_for_lane(wave, access, lane, "a read");
  }
  reject_lanes(wave, access, outside, "a read");
}

void Bounds::on(Wave& wave, const event::Store& store) {
  Access& access = store.access;
  if (is_in_one_allocation(wave, access)) return;
  reject_lanes(wave, access, lanes_outside(wave, access) | access.stray_lanes, "a write");
}

void Bounds::on(Wave& wave, const event::Atomic& atomic) {
  Access& access = atomic.access;
  Mask outside = lanes_outside(wave, access);
  for (const int lane : lanes_of(outside)) {
    const uint32_t past_the_end = bits_past_the_end(wave, access, lane);
    if (!past_the_end) continue;
    last_words_[access.address(lane)].reset();
    if (!(changed_bits(wave, atomic, lane) & past_the_end)) outside &= ~(Mask{1} << lane);
  }
  reject_lanes(wave, access, outside | access.stray_lanes, "an atomic update");
  for (const int lane : lanes_of(access.lanes)) {
    if (access.addresses[lane] & (access.bytes - 1)) {
      throw stop_at(wave, lane, Outcome::bad_address, kLaunchFailed,
                    "the address of an atomic update is not a multiple of its size");
    }
  }
}

void Bounds::on(Wave& wave, const event::ScalarLoad& load) {
  const uint32_t bytes = 4 * load.out.count;
  const Allocation& allocation = wave.block->allocations().find(load.address);
  if (allocation.holds(load.address, bytes) || is_widened_load(allocation, load.address, bytes)) {
    return;
  }
  if (!may_overrun(wave)) {
    throw stop_outside(wave, first_lane(wave.exec()), "a read", bytes,
                       describe_stray(load.address, bytes));
  }
  load.address = fresh_spare_bytes();
}

}  // namespace emulator
