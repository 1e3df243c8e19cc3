// HIP adds bfloat16 atomically only as unsafeAtomicAdd, which is unsafe for fine-grained
// memory alone. Tensors on the GPU are not in that. As templates, these yield to any overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
template <typename = void>
__device__ __hip_bfloat16 atomicAdd(__hip_bfloat16* address, __hip_bfloat16 value) {
  return unsafeAtomicAdd(address, value);
}
template <typename = void>
__device__ __hip_bfloat162 atomicAdd(__hip_bfloat162* address, __hip_bfloat162 value) {
  return unsafeAtomicAdd(address, value);
}
#endif
