// Keeps a warp's memory accesses in order. HIP has __syncwarp only from version 7 on.
#if defined(USE_ROCM) && defined(__HIPCC__)
#include <hip/hip_runtime.h>
__device__ inline void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#else
#define warp_barrier()
#endif
