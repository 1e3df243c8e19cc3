// The handles of hipBLAS and hipBLASLt that torch lends to extensions.
#if __has_include(<hipblas-common/hipblas-common.h>)
#include <hipblas-common/hipblas-common.h>

#include "torch/device.h"
#include "torch/gpu_names.h"

#pragma GCC visibility push(default)

// These are null if the toolchain lacks the library, which then has no stand-in.
extern "C" {
[[gnu::weak]] hipblasStatus_t hipblasCreate(void** handle);
[[gnu::weak]] hipblasStatus_t hipblasSetStream(void* handle, hipStream_t stream);
[[gnu::weak]] hipblasStatus_t hipblasSetWorkspace(void* handle, void* start, size_t bytes);
[[gnu::weak]] const char* hipblasStatusToString(hipblasStatus_t status);
[[gnu::weak]] hipblasStatus_t hipblasLtCreate(void** handle);
}

namespace at::cuda {

// Each thread has its own. Every call puts it on the current stream, with torch's own workspace.
void* getCurrentCUDABlasHandle(bool sets_up) {
  if (!hipblasCreate) emulator::device::refuse("hipBLAS, whose header this toolchain lacks");
  thread_local void* handle = nullptr;
  if (!handle) hipblasCreate(&handle);
  if (sets_up) {
    hipblasSetStream(handle, gpu::getCurrentCUDAStream());
    hipblasSetWorkspace(handle, nullptr, 0);
  }
  return handle;
}

// As older releases declare it.
void* getCurrentCUDABlasHandle() { return getCurrentCUDABlasHandle(true); }

void* getCurrentCUDABlasLtHandle() {
  if (!hipblasLtCreate) emulator::device::refuse("hipBLASLt, which this toolchain lacks");
  thread_local void* handle = nullptr;
  if (!handle) hipblasLtCreate(&handle);
  return handle;
}

void clearCublasWorkspaces() {}

namespace blas {

// For TORCH_CUDABLAS_CHECK.
const char* _cublasGetErrorEnum(hipblasStatus_t status) {
  return hipblasStatusToString ? hipblasStatusToString(status) : "<unknown>";
}

}  // namespace blas
}  // namespace at::cuda

#pragma GCC visibility pop

// For torch's stable ABI, and for Python.
DEVICE_EXPORT int32_t torch_get_current_cuda_blas_handle(void** handle) {
  return emulator::device::status_of([&] { *handle = at::cuda::getCurrentCUDABlasHandle(); });
}
#endif
