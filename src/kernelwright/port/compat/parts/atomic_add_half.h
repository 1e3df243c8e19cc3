// HIP adds half precision atomically only as unsafeAtomicAdd, which is unsafe for fine-grained
// memory alone. Tensors on the GPU are not in that. As templates, these yield to any overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
template <typename = void>
__device__ __half atomicAdd(__half* address, __half value) {
#if HIP_VERSION_MAJOR >= 7
  return unsafeAtomicAdd(address, value);
#else
  auto* place = reinterpret_cast<unsigned short*>(address);
  unsigned short seen = __atomic_load_n(place, __ATOMIC_RELAXED), wanted;
  __half old, sum;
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
__device__ __half2 atomicAdd(__half2* address, __half2 value) {
  return unsafeAtomicAdd(address, value);
}
#endif
