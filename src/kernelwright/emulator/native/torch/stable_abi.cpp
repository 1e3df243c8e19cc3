// The C functions by which extensions on torch's stable ABI reach the device. Each returns 0 if it
// succeeds.
#include <c10/core/StreamGuard.h>

#include <cstdio>
#include <cstring>

#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {

DEVICE_EXPORT int32_t aoti_torch_get_current_cuda_stream(int32_t index, hipStream_t* stream) {
  return status_of([&] { *stream = gpu::getCurrentCUDAStream(index); });
}

DEVICE_EXPORT int32_t torch_set_current_cuda_stream(hipStream_t stream, int32_t index) {
  return status_of([&] { gpu::setCurrentCUDAStream(gpu::getStreamFromExternal(stream, index)); });
}

DEVICE_EXPORT int32_t torch_get_cuda_stream_from_pool(bool is_urgent, int32_t index,
                                                      hipStream_t* stream) {
  return status_of([&] { *stream = gpu::getStreamFromPool(is_urgent, index); });
}

DEVICE_EXPORT int32_t torch_cuda_stream_synchronize(hipStream_t stream, int32_t) {
  return status_of([&] { C10_CUDA_CHECK(hipStreamSynchronize(stream)); });
}

DEVICE_EXPORT int32_t aoti_torch_create_cuda_guard(int32_t index, c10::DeviceGuard** guard) {
  return status_of([&] { *guard = new c10::DeviceGuard(c10::Device(c10::kCUDA, index)); });
}

DEVICE_EXPORT int32_t aoti_torch_cuda_guard_set_index(c10::DeviceGuard* guard, int32_t index) {
  return status_of([&] { guard->set_index(index); });
}

DEVICE_EXPORT int32_t aoti_torch_delete_cuda_guard(c10::DeviceGuard* guard) {
  return status_of([&] { delete guard; });
}

DEVICE_EXPORT int32_t aoti_torch_create_cuda_stream_guard(hipStream_t stream, int32_t index,
                                                          c10::StreamGuard** guard) {
  return status_of([&] {
    const c10::StreamId id = gpu::getStreamFromExternal(stream, index).id();
    *guard = new c10::StreamGuard(c10::Stream(c10::Stream::UNSAFE, kDevice, id));
  });
}

DEVICE_EXPORT int32_t aoti_torch_delete_cuda_stream_guard(c10::StreamGuard* guard) {
  return status_of([&] { delete guard; });
}

DEVICE_EXPORT int32_t aoti_torch_cuda_caching_allocator_raw_alloc(uint64_t bytes, void** start) {
  return status_of([&] { *start = gpu::CUDACachingAllocator::raw_alloc(bytes); });
}

DEVICE_EXPORT int32_t aoti_torch_cuda_caching_allocator_raw_delete(void* start) {
  return status_of([&] { gpu::CUDACachingAllocator::raw_delete(start); });
}

// The message is null if `code` is no error.
DEVICE_EXPORT int32_t torch_c10_cuda_check_msg(int32_t code, const char* file, const char* function,
                                               uint32_t line, bool, char** message) {
  *message = nullptr;
  try {
    gpu::c10_cuda_check_implementation(code, file, function, line, false);
  } catch (const c10::Error& error) {
    *message = strdup(error.what_without_backtrace());
  }
  return 0;
}

DEVICE_EXPORT void torch_c10_cuda_free_error_msg(char* message) { std::free(message); }

}  // namespace emulator::device
