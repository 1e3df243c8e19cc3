// These only give hints to NVIDIA's caches, so a plain access means the same. The empty pack makes
// them yield to any other overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
template <typename T, typename... None>
__device__ T __ldca(const T* pointer, None...) {
  return *pointer;
}
template <typename T, typename... None>
__device__ T __ldcs(const T* pointer, None...) {
  return *pointer;
}
template <typename T, typename... None>
__device__ T __ldlu(const T* pointer, None...) {
  return *pointer;
}
template <typename T, typename Value = T, typename... None>
__device__ void __stwb(T* pointer, Value value, None...) {
  *pointer = value;
}
template <typename T, typename Value = T, typename... None>
__device__ void __stcs(T* pointer, Value value, None...) {
  *pointer = value;
}
#endif
