// HIP adds half precision atomically only as unsafeAtomicAdd, which is unsafe for fine-grained
// memory alone. Tensors on the GPU are not in that. As templates, these yield to any overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
template <typename = void>
__device__ __half atomicAdd(__half* address, __half value) {
  return unsafeAtomicAdd(address, value);
}
template <typename = void>
__device__ __half2 atomicAdd(__half2* address, __half2 value) {
  return unsafeAtomicAdd(address, value);
}
#endif
