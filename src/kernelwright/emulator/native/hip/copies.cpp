// The forms of hipMemcpy.
#include <cstring>
#include <type_traits>

#include "hip/bounds.h"
#include "hip/registry.h"
#include "hip/rows.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

using HostSource = std::conditional_t<HIP_VERSION_MAJOR >= 7, const void*, void*>;

// Whatever its name says, a copy waits if it has pageable memory on a side, or the host's on both.
bool copy_waits(const void* to, const void* from) {
  return !allocation_of(to) || !allocation_of(from) || (!is_on_device(to) && !is_on_device(from));
}

taint::Array array_of(Rows rows, hipExtent size) {
  return {rows.start, size.width, {{size.depth, rows.slice_pitch}, {size.height, rows.pitch}}};
}

hipError_t copy_rows(Rows to, Rows from, hipExtent size, hipMemcpyKind kind, hipStream_t stream) {
  if (is_empty(size)) return hipSuccess;
  if (!to.start || !from.start) return finish(hipErrorInvalidValue, "a pointer is null");
  if (kind == hipMemcpyDeviceToDeviceNoCU) kind = hipMemcpyDeviceToDevice;
  if (static_cast<unsigned>(kind) > hipMemcpyDefault) return hipErrorInvalidMemcpyDirection;
  // HIP takes the direction from the pointers, and uses `kind` only if it knows neither of them.
  const bool knows_one = allocation_of(to.start) || allocation_of(from.start);
  const auto host_memory = [&](hipMemcpyKind needs_device) {
    const bool is_device = kind == needs_device || kind == hipMemcpyDeviceToDevice;
    return is_device && !knows_one ? HostMemory::refused : HostMemory::allowed;
  };
  if (!check_bounds("hipMemcpy reads", from.start, from.span(size),
                    host_memory(hipMemcpyDeviceToHost)) ||
      !check_bounds("hipMemcpy writes", to.start, to.span(size),
                    host_memory(hipMemcpyHostToDevice))) {
    return hipErrorInvalidValue;
  }
  Work work("hipMemcpy", stream, CallSite::of_caller());
  work.reads(from.region(size));
  work.writes(to.region(size));
  work.flow.copies(array_of(from, size), array_of(to, size));
  for (size_t z = 0; z < size.depth; ++z) {
    for (size_t y = 0; y < size.height; ++y) std::memmove(to.row(y, z), from.row(y, z), size.width);
  }
  work.finish(copy_waits(to.start, from.start));
  if (hunt::is_recording()) hunt::record_copy("hipMemcpy", to.view(size), from.view(size));
  return hipSuccess;
}

hipError_t copy_pitched(Rows to, Rows from, hipExtent size, hipMemcpyKind kind,
                        hipStream_t stream) {
  if (size.width > to.pitch || size.width > from.pitch) return hipErrorInvalidPitchValue;
  return copy_rows(to, from, size, kind, stream);
}

// Unlike CUDA, HIP refuses hipMemcpyDefault here.
hipError_t check_symbol_kind(hipMemcpyKind kind, hipMemcpyKind with_host) {
  const bool is_known =
      kind == with_host || kind == hipMemcpyDeviceToDevice || kind == hipMemcpyDeviceToDeviceNoCU;
  if (is_known) return hipSuccess;
  return finish(hipErrorInvalidMemcpyDirection,
                "a copy of a symbol must name its direction, and cannot take hipMemcpyDefault");
}

// Calls `copy` with the address of that part of a __device__ variable.
template <typename Copy>
hipError_t with_symbol(const void* symbol, size_t bytes, size_t offset, Copy copy) {
  std::span<uint8_t> memory;
  if (const hipError_t error = find_variable(symbol, memory)) return finish(error);
  if (offset <= memory.size() && bytes <= memory.size() - offset)
    return copy(memory.data() + offset);
  record_fault({kOutOfBounds, "a copy of " + std::to_string(bytes) + " bytes is at offset " +
                                  std::to_string(offset) + " of a device variable of " +
                                  std::to_string(memory.size()) + " bytes"});
  return finish(hipErrorInvalidValue);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return on_stream(stream,
                   [&] { return finish(copy_rows({to}, {from}, {bytes, 1, 1}, kind, stream)); });
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  const hipError_t status = hipMemcpyAsync(to, from, bytes, kind, stream);
  // HIP does not wait if both sides are on the device.
  const bool waits = bytes > 0 && !(is_on_device(to) && is_on_device(from));
  return waits ? finish_on(stream, status) : finish_waiting(status);
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyWithStream(to, from, bytes, kind, nullptr);
}

hipError_t hipMemcpyHtoD(void* to, HostSource from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void* to, void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoD(void* to, void* from, size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyHtoDAsync(void* to, HostSource from, size_t bytes, hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, hipMemcpyHostToDevice, stream);
}

hipError_t hipMemcpyDtoHAsync(void* to, void* from, size_t bytes, hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToHost, stream);
}

hipError_t hipMemcpyDtoDAsync(void* to, void* from, size_t bytes, hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                              size_t bytes, hipStream_t stream) {
  if (to_device != 0 || from_device != 0) return finish(hipErrorInvalidDevice);
  return hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, stream);
}

hipError_t hipMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t bytes) {
  return finish_waiting(hipMemcpyPeerAsync(to, to_device, from, from_device, bytes, nullptr));
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return on_stream(stream, [&] {
    return finish(
        copy_pitched({to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind, stream));
  });
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
  return finish_on(nullptr,
                   hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr));
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream) {
  if (!copy) return finish(hipErrorInvalidValue);
  if (copy->srcArray || copy->dstArray) return refuse("a copy of a texture array");
  const Rows to = Rows::of(copy->dstPtr, copy->dstPos), from = Rows::of(copy->srcPtr, copy->srcPos);
  return on_stream(
      stream, [&] { return finish(copy_pitched(to, from, copy->extent, copy->kind, stream)); });
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* copy) {
  return finish_on(nullptr, hipMemcpy3DAsync(copy, nullptr));
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
  if (const hipError_t error = check_symbol_kind(kind, hipMemcpyHostToDevice)) return error;
  return with_symbol(symbol, bytes, offset,
                     [&](void* to) { return hipMemcpyAsync(to, from, bytes, kind, stream); });
}

hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  if (const hipError_t error = check_symbol_kind(kind, hipMemcpyDeviceToHost)) return error;
  return with_symbol(symbol, bytes, offset,
                     [&](void* from) { return hipMemcpyAsync(to, from, bytes, kind, stream); });
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                             hipMemcpyKind kind) {
  return finish_on(nullptr, hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr));
}

hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                               hipMemcpyKind kind) {
  return finish_on(nullptr, hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr));
}

}  // extern "C"
