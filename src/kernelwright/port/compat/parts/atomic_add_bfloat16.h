// HIP adds bfloat16 atomically only as unsafeAtomicAdd, which is unsafe for fine-grained
// memory alone. Tensors on the GPU are not in that. As templates, these yield to any overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_bf16.h>
#include <hip/hip_runtime.h>
template <typename = void>
__device__ __hip_bfloat16 atomicAdd(__hip_bfloat16* address, __hip_bfloat16 value) {
#if HIP_VERSION_MAJOR >= 7
  return unsafeAtomicAdd(address, value);
#else
  auto* place = reinterpret_cast<unsigned short*>(address);
  unsigned short seen = __atomic_load_n(place, __ATOMIC_RELAXED), wanted;
  __hip_bfloat16 old, sum;
  do {
    __builtin_memcpy(static_cast<void*>(&old), &seen, 2);
    sum = __hadd(old, value);
    __builtin_memcpy(&wanted, &sum, 2);
  } while (
      !__atomic_compare_exchange_n(place, &seen, wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
#endif
}
template <typename = void>
__device__ __hip_bfloat162 atomicAdd(__hip_bfloat162* address, __hip_bfloat162 value) {
  return unsafeAtomicAdd(address, value);
}
#endif
