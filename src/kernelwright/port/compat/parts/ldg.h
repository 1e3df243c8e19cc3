// HIP's __ldg is a plain load, but only of the built-in types. The empty pack makes this one yield
// to any other overload.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
template <typename T, typename... None>
__device__ T __ldg(const T* pointer, None...) {
  return *pointer;
}
#endif
