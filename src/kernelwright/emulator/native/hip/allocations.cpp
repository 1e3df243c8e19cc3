#include "hip/allocations.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>

#include "engine/memory.h"
#include "hip/bounds.h"
#include "hip/properties.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

// HIP 6 has no names for these, and no use for them.
constexpr unsigned kUncachedPinned = HIP_VERSION_MAJOR >= 7 ? 0x10000000 : 0;
constexpr unsigned kUncachedRegistered = HIP_VERSION_MAJOR >= 7 ? 0x80000000 : 0;

// With their flags. Loaded code and managed variables are absent: a program cannot free those.
std::map<void*, unsigned>& allocations() {
  static auto& all = *new std::map<void*, unsigned>;
  return all;
}

size_t free_on_the_product() {
  return properties().totalGlobalMem - std::min(properties().totalGlobalMem, bytes_in_use());
}

// Of the flags of hipHostMalloc.
bool is_coherent(unsigned flags) {
  const unsigned asking = hipHostMallocCoherent | hipHostMallocMapped | hipHostMallocNumaUser;
  return !flags || (flags & asking && !(flags & hipHostMallocNonCoherent));
}

hipError_t allocate_in(Space space, void** pointer, size_t bytes, unsigned flags = 0) {
  if (!pointer || bytes == 0) return answer(pointer, nullptr);
  *pointer = nullptr;
  if (bytes > free_on_the_product()) {
    return finish(hipErrorOutOfMemory,
                  "the GPU has no room for " + std::to_string(bytes) + " bytes");
  }
  *pointer = allocate(bytes, space);
  if (!*pointer) return finish(hipErrorOutOfMemory);
  std::lock_guard lock(device_in_use);
  allocations()[*pointer] = flags;
  if (space == Space::pinned && is_coherent(flags)) mark_as_coherent_host(*pointer);
  return finish(hipSuccess);
}

bool give_back(void* pointer, bool (*undo)(void*)) {
  std::lock_guard lock(device_in_use);
  return allocations().contains(pointer) && undo(pointer) && allocations().erase(pointer);
}

hipError_t free_memory(void* pointer) {
  if (!pointer || give_back(pointer, release)) return finish(hipSuccess);
  return finish(hipErrorInvalidValue, "the pointer was freed before, or HIP did not allocate it");
}

}  // namespace

bool free_without_waiting(void* pointer) { return give_back(pointer, release); }

void free_all_allocations() {
  streams::synchronize_device();
  std::lock_guard lock(device_in_use);
  for (const auto& [start, flags] : allocations()) {
    if (!release(start)) unregister_range(start);
  }
  allocations().clear();
}

unsigned flags_of_allocation(const void* start) {
  std::lock_guard lock(device_in_use);
  const auto found = allocations().find(const_cast<void*>(start));
  return found == allocations().end() ? 0 : found->second;
}

}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipMalloc(void** pointer, size_t bytes) {
  return allocate_in(Space::device, pointer, bytes);
}

hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned flags) {
  if (flags > hipDeviceMallocContiguous) return reject_flags(flags);
  if (flags == hipMallocSignalMemory && bytes != 8) {
    return finish(hipErrorInvalidValue, "the memory of a signal must have 8 bytes");
  }
  return allocate_in(Space::device, pointer, bytes, flags);
}

hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t stream) {
  return on_stream(stream, [&] { return hipMalloc(pointer, bytes); });
}

hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  if (bytes == 0) return finish(hipErrorInvalidValue, "it asks for 0 bytes");
  if (flags != hipMemAttachGlobal && flags != hipMemAttachHost) return reject_flags(flags);
  return allocate_in(Space::managed, pointer, bytes, flags);
}

// Unlike hipHostAlloc, it ignores flags that it does not know.
hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned flags) {
  const unsigned caching = hipHostMallocCoherent | hipHostMallocNonCoherent | kUncachedPinned;
  if (bytes > 0 && std::popcount(flags & caching) > 1) return reject_flags(flags);
  return allocate_in(Space::pinned, pointer, bytes, flags);
}

hipError_t hipHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  const unsigned known =
      hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined | kUncachedPinned;
  return flags & ~known ? reject_flags(flags) : hipHostMalloc(pointer, bytes, flags);
}

hipError_t hipMallocHost(void** pointer, size_t bytes) { return hipHostMalloc(pointer, bytes, 0); }

hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  const size_t alignment = properties().texturePitchAlignment;
  if (!pitch || width > SIZE_MAX - alignment) return finish(hipErrorInvalidValue);
  *pitch = (width + alignment - 1) / alignment * alignment;
  if (height > 0 && *pitch > SIZE_MAX / height) return finish(hipErrorOutOfMemory);
  return hipMalloc(pointer, *pitch * height);
}

hipError_t hipMalloc3D(hipPitchedPtr* memory, hipExtent extent) {
  if (!memory) return finish(hipErrorInvalidValue);
  *memory = {.xsize = extent.width, .ysize = extent.height};
  return hipMallocPitch(&memory->ptr, &memory->pitch, extent.width, extent.height * extent.depth);
}

hipError_t hipFree(void* pointer) {
  if (pointer) streams::synchronize_device();
  return free_memory(pointer);
}

hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
  if (!pointer && HIP_VERSION_MAJOR < 7) return finish(hipErrorInvalidValue, "the pointer is null");
  return on_stream(stream, [&] {
    // The memory may be given out again at once, so for other streams this is a write.
    if (const auto allocation = allocation_of(pointer)) {
      Work work("hipFreeAsync", stream, CallSite::of_caller());
      work.writes({reinterpret_cast<void*>(allocation->start), allocation->size});
      work.finish();
    }
    return free_memory(pointer);
  });
}

hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }
hipError_t hipFreeHost(void* pointer) { return hipFree(pointer); }

hipError_t hipHostRegister(void* pointer, size_t bytes, unsigned flags) {
  const unsigned known = hipHostRegisterPortable | hipHostRegisterMapped | hipHostRegisterIoMemory |
                         hipHostRegisterReadOnly | kUncachedRegistered;
  if (flags & ~known) return reject_flags(flags);
  if (!pointer || bytes == 0) return finish(hipErrorInvalidValue, "it names no memory");
  if (!register_range(pointer, bytes)) return finish(hipErrorHostMemoryAlreadyRegistered);
  std::lock_guard lock(device_in_use);
  allocations()[pointer] = flags;
  return finish(hipSuccess);
}

hipError_t hipHostUnregister(void* pointer) {
  streams::synchronize_device();
  const bool was_registered = give_back(pointer, unregister_range);
  return finish(was_registered ? hipSuccess : hipErrorHostMemoryNotRegistered);
}

// No more is offered than this machine has, for programs that size their work by what is free.
hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  if (free) *free = std::min(free_on_the_product(), bytes_to_spare());
  if (total) *total = properties().totalGlobalMem;
  return finish(hipSuccess);
}

}  // extern "C"
