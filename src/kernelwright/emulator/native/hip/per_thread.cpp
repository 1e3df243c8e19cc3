// What -fgpu-default-stream=per-thread calls, for which the null stream is the thread's own.
#include "hip/streams.h"

namespace emulator::hip {
namespace {

hipStream_t own_if_null(hipStream_t stream) { return stream ? stream : hipStreamPerThread; }

hipError_t finish_on_own(hipError_t status) { return finish_on(hipStreamPerThread, status); }

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipLaunchKernel_spt(const void* function, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, hipStream_t stream) {
  return hipLaunchKernel(function, grid, block, arguments, shared_bytes, own_if_null(stream));
}

hipError_t hipLaunchCooperativeKernel_spt(const void* function, dim3 grid, dim3 block,
                                          void** arguments, uint32_t shared_bytes,
                                          hipStream_t stream) {
  return hipLaunchCooperativeKernel(function, grid, block, arguments, shared_bytes,
                                    own_if_null(stream));
}

hipError_t hipMemcpyAsync_spt(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                              hipStream_t stream) {
  return hipMemcpyAsync(to, from, bytes, kind, own_if_null(stream));
}

hipError_t hipMemcpy_spt(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return hipMemcpyWithStream(to, from, bytes, kind, hipStreamPerThread);
}

hipError_t hipMemcpy2DAsync_spt(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, hipMemcpyKind kind,
                                hipStream_t stream) {
  return hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, own_if_null(stream));
}

hipError_t hipMemcpy2D_spt(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                           size_t width, size_t height, hipMemcpyKind kind) {
  return finish_on_own(
      hipMemcpy2DAsync_spt(to, to_pitch, from, from_pitch, width, height, kind, nullptr));
}

hipError_t hipMemcpy3DAsync_spt(const hipMemcpy3DParms* copy, hipStream_t stream) {
  return hipMemcpy3DAsync(copy, own_if_null(stream));
}

hipError_t hipMemcpy3D_spt(const hipMemcpy3DParms* copy) {
  return finish_on_own(hipMemcpy3DAsync_spt(copy, nullptr));
}

hipError_t hipMemcpyToSymbolAsync_spt(const void* symbol, const void* from, size_t bytes,
                                      size_t offset, hipMemcpyKind kind, hipStream_t stream) {
  return hipMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, own_if_null(stream));
}

hipError_t hipMemcpyToSymbol_spt(const void* symbol, const void* from, size_t bytes, size_t offset,
                                 hipMemcpyKind kind) {
  return finish_on_own(hipMemcpyToSymbolAsync_spt(symbol, from, bytes, offset, kind, nullptr));
}

hipError_t hipMemcpyFromSymbolAsync_spt(void* to, const void* symbol, size_t bytes, size_t offset,
                                        hipMemcpyKind kind, hipStream_t stream) {
  return hipMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, own_if_null(stream));
}

hipError_t hipMemcpyFromSymbol_spt(void* to, const void* symbol, size_t bytes, size_t offset,
                                   hipMemcpyKind kind) {
  return finish_on_own(hipMemcpyFromSymbolAsync_spt(to, symbol, bytes, offset, kind, nullptr));
}

hipError_t hipMemsetAsync_spt(void* to, int byte, size_t bytes, hipStream_t stream) {
  return hipMemsetAsync(to, byte, bytes, own_if_null(stream));
}

hipError_t hipMemset_spt(void* to, int byte, size_t bytes) {
  return fill_bytes(to, byte, bytes, hipStreamPerThread);
}

hipError_t hipMemset2DAsync_spt(void* to, size_t pitch, int byte, size_t width, size_t height,
                                hipStream_t stream) {
  return hipMemset2DAsync(to, pitch, byte, width, height, own_if_null(stream));
}

hipError_t hipMemset2D_spt(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return finish_on_own(hipMemset2DAsync_spt(to, pitch, byte, width, height, nullptr));
}

hipError_t hipMemset3DAsync_spt(hipPitchedPtr to, int byte, hipExtent size, hipStream_t stream) {
  return hipMemset3DAsync(to, byte, size, own_if_null(stream));
}

hipError_t hipMemset3D_spt(hipPitchedPtr to, int byte, hipExtent size) {
  return finish_on_own(hipMemset3DAsync_spt(to, byte, size, nullptr));
}

hipError_t hipEventRecord_spt(hipEvent_t event, hipStream_t stream) {
  return hipEventRecord(event, own_if_null(stream));
}

hipError_t hipStreamWaitEvent_spt(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return hipStreamWaitEvent(own_if_null(stream), event, flags);
}

hipError_t hipStreamSynchronize_spt(hipStream_t stream) {
  return hipStreamSynchronize(own_if_null(stream));
}

hipError_t hipStreamQuery_spt(hipStream_t stream) { return hipStreamQuery(own_if_null(stream)); }

hipError_t hipLaunchHostFunc_spt(hipStream_t stream, hipHostFn_t function, void* data) {
  return hipLaunchHostFunc(own_if_null(stream), function, data);
}

hipError_t hipStreamAddCallback_spt(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                    unsigned flags) {
  return hipStreamAddCallback(own_if_null(stream), callback, data, flags);
}

// For these, one default stream is as good as the other.
hipError_t hipStreamGetFlags_spt(hipStream_t stream, unsigned* flags) {
  return hipStreamGetFlags(stream, flags);
}

hipError_t hipStreamGetPriority_spt(hipStream_t stream, int* priority) {
  return hipStreamGetPriority(stream, priority);
}

hipError_t hipStreamIsCapturing_spt(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamIsCapturing(stream, status);
}

hipError_t hipStreamGetCaptureInfo_spt(hipStream_t stream, hipStreamCaptureStatus* status,
                                       unsigned long long*) {
  return hipStreamIsCapturing(stream, status);
}

hipError_t hipStreamGetCaptureInfo_v2_spt(hipStream_t stream, hipStreamCaptureStatus* status,
                                          unsigned long long*, hipGraph_t*, const hipGraphNode_t**,
                                          size_t*) {
  return hipStreamIsCapturing(stream, status);
}

}  // extern "C"
