// HIP has these for the device only. As templates, they yield to those of a newer C library.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
template <typename = void>
__host__ double rsqrt(double x) {
  return 1.0 / __builtin_sqrt(x);
}
template <typename = void>
__host__ float rsqrtf(float x) {
  return static_cast<float>(1.0 / __builtin_sqrt(x));
}
#endif
