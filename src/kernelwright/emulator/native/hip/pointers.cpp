// Questions about a pointer, and hints about where its memory should be.
#include <cstring>

#include "hip/allocations.h"
#include "hip/bounds.h"
#include "hip/properties.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

hipMemoryType memory_type(Space space) {
  if (space == Space::managed) return hipMemoryTypeManaged;
  const bool is_host = space == Space::pinned || space == Space::registered;
  return is_host ? hipMemoryTypeHost : hipMemoryTypeDevice;
}

void* start_of(const Allocation& allocation) { return reinterpret_cast<void*>(allocation.start); }

// Writes one attribute of a pointer, in the type that HIP gives it. False if HIP fails for it.
// Nothing if the emulator does not keep that attribute.
std::optional<bool> write_attribute(void* where, hipPointer_attribute attribute, void* pointer) {
  const Allocation allocation = allocation_of(pointer).value_or(Allocation{});
  const bool is_known = allocation.start, is_host = allocation.is_host_visible();
  const auto write = [&](auto value, bool is_valid) {
    std::memcpy(where, &value, sizeof value);
    return is_valid;
  };
  const uint32_t type = is_host ? hipMemoryTypeHost : hipMemoryTypeDevice;
  switch (attribute) {
    case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return write(is_known ? type : 0, is_known);
    case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return write(is_known ? pointer : nullptr, is_known);
    case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
      return write(is_host ? pointer : nullptr, is_host);
    case HIP_POINTER_ATTRIBUTE_IS_MANAGED:
      return write(allocation.space == Space::managed, is_known);
    case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return write(is_known ? 0 : int{hipInvalidDeviceId}, is_known);
    case HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return write(start_of(allocation), is_known);
    case HIP_POINTER_ATTRIBUTE_RANGE_SIZE:
      return write(static_cast<uint32_t>(allocation.size), is_known);
    case HIP_POINTER_ATTRIBUTE_MAPPED:
      return write(is_known, is_known);
    default:
      return std::nullopt;
  }
}

hipError_t refuse_attribute(hipPointer_attribute attribute) {
  return refuse("pointer attribute " + std::to_string(attribute));
}

// All memory is in one place here, so a hint has only to be well formed. It may be about memory
// that HIP does not know.
hipError_t take_hint(const void* pointer, size_t bytes, int device) {
  if (!pointer || bytes == 0) return finish(hipErrorInvalidValue, "it names no memory");
  const auto address = reinterpret_cast<uint64_t>(pointer);
  const auto allocation = allocation_at(address);
  if (allocation && !allocation->holds(address, bytes)) {
    return finish(hipErrorInvalidValue,
                  "it names " + std::to_string(bytes) + " bytes " + place_in(*allocation, address));
  }
  return on_device(device == hipCpuDeviceId ? 0 : device, [] { return finish(hipSuccess); });
}

hipError_t prefetch(const void* pointer, size_t bytes, int device) {
  if (pointer && bytes > 0 && device == 0 && !allocation_of(pointer)) {
    return finish(hipErrorNotSupported, "without XNACK the GPU cannot reach that host memory");
  }
  return take_hint(pointer, bytes, device);
}

// A length of 0 stands for all of it.
hipError_t attach(const void* pointer, size_t bytes) {
  const auto allocation = allocation_of(pointer);
  if (allocation && (allocation->space == Space::device || !bytes || bytes == allocation->size)) {
    return finish(hipSuccess);
  }
  return finish(hipErrorInvalidValue, "it takes only the whole of one of HIP's allocations");
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  if (!pointer && HIP_VERSION_MAJOR < 7) return finish(hipErrorInvalidValue);
  hipPointerAttribute_t found{.type = hipMemoryTypeUnregistered, .device = hipInvalidDeviceId};
  if (const auto allocation = allocation_of(pointer)) {
    found.type = memory_type(allocation->space);
    found.device = 0;
    found.devicePointer = const_cast<void*>(pointer);
    found.hostPointer = found.type == hipMemoryTypeDevice ? nullptr : found.devicePointer;
    found.isManaged = found.type == hipMemoryTypeManaged;
    found.allocationFlags = flags_of_allocation(start_of(*allocation));
  }
  return answer(attributes, found);
}

hipError_t hipPointerGetAttribute(void* value, hipPointer_attribute attribute,
                                  hipDeviceptr_t pointer) {
  if (!value || !pointer) return finish(hipErrorInvalidValue, "a pointer is null");
  const std::optional<bool> is_valid = write_attribute(value, attribute, pointer);
  if (!is_valid) return refuse_attribute(attribute);
  if (*is_valid) return finish(hipSuccess);
  return finish(hipErrorInvalidValue, "the pointer is not to memory that has this attribute");
}

// It succeeds for any pointer, with the values that stand for none.
hipError_t hipDrvPointerGetAttributes(unsigned count, hipPointer_attribute* attributes,
                                      void** values, hipDeviceptr_t pointer) {
  if (!count || !attributes || !values || !pointer) return finish(hipErrorInvalidValue);
  for (unsigned index = 0; index < count; ++index) {
    const bool is_kept = write_attribute(values[index], attributes[index], pointer).has_value();
    if (!is_kept) return refuse_attribute(attributes[index]);
  }
  return finish(hipSuccess);
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, size_t* bytes, hipDeviceptr_t pointer) {
  const auto allocation = allocation_of(pointer);
  if (!allocation) return finish(hipErrorNotFound);
  if (start) *start = start_of(*allocation);
  if (bytes) *bytes = allocation->size;
  return finish(hipSuccess);
}

hipError_t hipMemPtrGetInfo(void* pointer, size_t* bytes) {
  const auto allocation = allocation_of(pointer);
  return allocation ? answer(bytes, allocation->size) : finish(hipErrorInvalidValue);
}

hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  if (flags != 0) return reject_flags(flags);
  return allocation_of(on_host) ? answer(on_device, on_host) : finish(hipErrorInvalidValue);
}

hipError_t hipHostGetFlags(unsigned* flags, void* pointer) {
  const auto allocation = allocation_of(pointer);
  if (!allocation) return finish(hipErrorInvalidValue);
  return answer(flags, flags_of_allocation(start_of(*allocation)));
}

hipError_t hipMemAdvise(const void* pointer, size_t bytes, hipMemoryAdvise advice, int device) {
  const bool ignores_device =
      advice == hipMemAdviseSetReadMostly || advice == hipMemAdviseUnsetReadMostly;
  return take_hint(pointer, bytes, ignores_device ? 0 : device);
}

hipError_t hipMemPrefetchAsync(const void* pointer, size_t bytes, int device, hipStream_t stream) {
  return on_stream(stream, [&] { return prefetch(pointer, bytes, device); });
}

hipError_t hipStreamAttachMemAsync(hipStream_t stream, void* pointer, size_t bytes,
                                   unsigned flags) {
  const bool is_for_one_stream = flags == hipMemAttachSingle && stream;
  if (flags != hipMemAttachGlobal && flags != hipMemAttachHost && !is_for_one_stream) {
    return reject_flags(flags);
  }
  return on_stream(stream, [&] { return attach(pointer, bytes); });
}

}  // extern "C"
