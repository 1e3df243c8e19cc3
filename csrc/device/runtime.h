// One spelling for both vendors' runtimes, so that the sources build with or without hipify.
#pragma once

#if defined(__HIPCC__)
#include <hip/hip_runtime.h>
#define GPU_API(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU_API(name) cuda##name
#endif

#include <stdexcept>
#include <string>
#include <type_traits>

#include "launchers.h"

namespace megablocks::gpu {

using Stream = GPU_API(Stream_t);

inline Stream stream_of(const Queue& queue) { return static_cast<Stream>(queue.stream()); }

inline void check(GPU_API(Error_t) status, const char* action) {
  if (status != GPU_API(Success)) {
    // Left in place, the error would be blamed on the next kernel that anyone launches.
    static_cast<void>(GPU_API(GetLastError)());
    throw std::runtime_error(std::string(action) + " failed: " + GPU_API(GetErrorString)(status));
  }
}

inline bool is_capturing(Stream stream) {
  GPU_API(StreamCaptureStatus) status;
  check(GPU_API(StreamIsCapturing)(stream, &status), "asking about graph capture");
  return status != GPU_API(StreamCaptureStatusNone);
}

template <typename T>
T* scratch_array(Queue& queue, int64_t size) {
  return static_cast<T*>(queue.scratch(size * sizeof(T)));
}

inline void fill_with_zeros(void* data, size_t bytes, const Queue& queue) {
  check(GPU_API(MemsetAsync)(data, 0, bytes, stream_of(queue)), "zeroing an output");
}

__host__ __device__ constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
__host__ __device__ constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
__host__ __device__ constexpr int64_t larger(int64_t a, int64_t b) { return a < b ? b : a; }

// A grid that both vendors accept. It may be smaller than asked, so kernels stride over their work.
inline dim3 capped_grid(int64_t x, int64_t y = 1) {
  return dim3(static_cast<unsigned>(smaller(x, 1 << 20)), static_cast<unsigned>(smaller(y, 65535)));
}

// One call into the runtime, where <<<>>> and a look at its error are four.
template <typename... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, const Queue& queue,
            std::decay_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  check(GPU_API(LaunchKernel)(reinterpret_cast<const void*>(kernel), grid, dim3(threads), addresses,
                              0, stream_of(queue)),
        "launching a kernel");
}

}  // namespace megablocks::gpu
