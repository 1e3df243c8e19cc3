// The memory that kernels may touch. It is host memory, so a device pointer is a plain address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace emulator {

class Shadow;

// Fresh shared and private memory hold this byte. Zeros would hide bugs; this is a NaN, or -1.
constexpr uint8_t kFreshByte = 0xff;

// The heap is the memory of the device's own malloc.
enum class Space { device, pinned, managed, registered, code, heap };

struct Allocation {
  uint64_t start = 0;
  uint64_t size = 0;
  Space space = Space::device;
  bool is_freed = false;
  // Host memory that HIP calls coherent, or fine-grained.
  bool is_coherent_host = false;
  // Null for memory that is not the emulator's, all of which counts as written.
  Shadow* shadow = nullptr;

  bool is_host_visible() const {
    return space == Space::pinned || space == Space::managed || space == Space::registered;
  }

  bool holds(uint64_t address, uint64_t bytes) const {
    return address - start <= size && bytes <= size - (address - start);
  }
};

// The memory is aligned to a page, and far from any other allocation. Null if there is no room,
// which is recorded as the emulator's limit unless no GPU would have that much.
void* allocate(size_t bytes, Space space);
// False unless `start` came from `allocate` and has not been released yet.
bool release(void* start);

// `start` must be that of a live allocation.
void mark_as_coherent_host(void* start);

// Lets kernels use memory that the host owns. False if it overlaps memory that they can use
// already.
bool register_range(void* start, size_t bytes);
bool unregister_range(void* start);

// The live allocation that holds this address.
std::optional<Allocation> allocation_at(uint64_t address);
// The allocation, live or recently freed, that an access at this address was probably meant for.
std::optional<Allocation> allocation_near(uint64_t address);
// For when a kernel was stopped. What it left unwritten is no fault of those that come after it.
void count_all_as_written();
size_t bytes_in_use();
size_t bytes_to_spare();

}  // namespace emulator
