// Checks the memory that a library call is about to touch, as a kernel's accesses are checked.
#pragma once

#include <string>

#include "engine/memory.h"
#include "engine/records.h"

namespace emulator::hip {

enum class HostMemory { refused, allowed };

inline std::optional<Allocation> allocation_of(const void* pointer) {
  return allocation_at(reinterpret_cast<uint64_t>(pointer));
}

inline bool is_on_device(const void* pointer) {
  const std::optional<Allocation> allocation = allocation_of(pointer);
  return allocation && !allocation->is_host_visible();
}

inline std::string place_in(const Allocation& allocation, uint64_t address) {
  return "at offset " + std::to_string(static_cast<int64_t>(address - allocation.start)) +
         (allocation.is_freed ? " of a freed" : " of an") + " allocation of " +
         std::to_string(allocation.size) + " bytes";
}

// Empty if it is in bounds. Otherwise such as "8 bytes through a null pointer".
inline std::optional<std::string> bounds_problem(const void* pointer, size_t bytes,
                                                 HostMemory host_memory) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  std::optional<Allocation> meant = allocation_at(address);
  if (bytes == 0 || (meant && meant->holds(address, bytes))) return std::nullopt;
  if (!meant) {
    meant = allocation_near(address);
    // What lies beside registered memory is the host's own.
    if (meant && meant->space == Space::registered) meant.reset();
  }
  if (!meant && pointer && host_memory == HostMemory::allowed) return std::nullopt;
  const std::string place = meant     ? place_in(*meant, address)
                            : pointer ? "at an address that is not device memory"
                                      : "through a null pointer";
  return std::to_string(bytes) + " bytes " + place;
}

// If it is not in bounds, records so. `access` is such as "hipMemcpy writes".
inline bool check_bounds(const std::string& access, const void* pointer, size_t bytes,
                         HostMemory host_memory = HostMemory::refused) {
  const auto problem = bounds_problem(pointer, bytes, host_memory);
  if (problem) record_fault({kOutOfBounds, access + " " + *problem});
  return !problem;
}

}  // namespace emulator::hip
