// HIP has no __trap. As a template, this one yields to the project's own.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
template <typename = void>
[[noreturn]] __device__ void __trap() {
  __builtin_trap();
}
#endif
