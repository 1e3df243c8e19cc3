#include "checks/stray_addresses.h"

#include <cinttypes>
#include <cstdio>

#include "engine/memory.h"
#include "engine/records.h"

namespace emulator {
namespace {

constexpr uint64_t kWrap = uint64_t{1} << 32;
// So close to an allocation, an address is a plain overrun of it, whatever lies 2^32 away.
constexpr uint64_t kClose = 4096;
constexpr uint32_t kLargestElement = 16;

std::string allocation_text(const Allocation& allocation) {
  return "an allocation of " + bytes_text(allocation.size);
}

bool is_close(const Allocation& allocation, uint64_t address) {
  return address + kClose - allocation.start < allocation.size + 2 * kClose;
}

// The offset counts elements of `unit` bytes.
std::optional<std::string> describe_overflow(uint64_t address, uint32_t unit) {
  const auto distance_from = [&](const char* side, uint64_t place, const Allocation& allocation) {
    return "is 2^32 " + (unit == 1 ? "bytes" : "elements of " + bytes_text(unit)) + side +
           std::to_string(int64_t(place - allocation.start)) + " of " +
           allocation_text(allocation) + ", so ";
  };
  // An int turns negative only from 2^31 on, which takes an allocation that large.
  const uint64_t above = address + kWrap * unit, below = address - kWrap * unit;
  if (const auto large = allocation_at(above); large && above - large->start >= kWrap / 2 * unit) {
    return distance_from(" below byte ", above, *large) + "an offset overflowed 32 bits";
  }
  if (const auto any = allocation_near(below);
      any && !any->is_freed && is_close(*any, below) && below < any->start + any->size) {
    return distance_from(" above byte ", below, *any) +
           "a negative offset overflowed as an unsigned number of 32 bits";
  }
  return std::nullopt;
}

}  // namespace

std::string bytes_text(int64_t count) {
  return std::to_string(count) + (count == 1 ? " byte" : " bytes");
}

std::string outside_text(int64_t offset, const std::string& memory) {
  return "at byte " + std::to_string(offset) + " is outside " + memory;
}

StrayAddress describe_stray(uint64_t address, uint32_t bytes) {
  const auto near = allocation_near(address);
  if (!near || !is_close(*near, address)) {
    // The access's own size is the likeliest. But one access may be to several elements or to a
    // part of one, and the offset may count bytes.
    std::optional<std::string> text = describe_overflow(address, bytes);
    for (uint32_t unit = 1; !text && unit <= kLargestElement; unit *= 2) {
      text = describe_overflow(address, unit);
    }
    if (text) return {kOverflowedOffset, *text};
  }
  if (near && near->is_freed) {
    return {kOutOfBounds, "is to " + allocation_text(*near) + " that has been freed"};
  }
  if (near) return {kOutOfBounds, outside_text(address - near->start, allocation_text(*near))};
  char text[32];
  std::snprintf(text, sizeof text, "at 0x%" PRIx64, address);
  constexpr uint64_t kNeverMapped = 64 << 10;
  const char* why = address < kNeverMapped
                        ? " goes through a null pointer"
                        : " is not in GPU memory: the pointer is the host's, or a wild one";
  return {kOutOfBounds, text + std::string(why)};
}

}  // namespace emulator
