// Each comment gives the code of the line's finding, and words of its cause or fix.
#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <hip/hip_fp8.h>

#include "small.h"

// In place of torch's headers, which take long to compile.
namespace at { struct Tensor {}; }

template <typename T>
__global__ void accumulate(T* total) {
  atomicAdd(total, total[1]);  // hip-differs: unsafeAtomicAdd
}

__global__ void stop() { __trap(); }  // cuda-only: __builtin_trap
__global__ void widen(__hip_fp8_e5m2* in, float* out) { *out = float(*in); }  // fp8-encoding: _fnuz
struct Bits { int lane : warpSize; };  // wave-size: warpSize

void launch(__half* total, cudaFuncAttribute attribute) {  // hipify-miss: `hipFuncAttribute`
  cudaFuncSetAttribute(accumulate<__half>, attribute, 1);  // hip-differs: cudaFuncSetAttribute(reinterpret_cast<const void*>
  cudaMemset(total);  // hip-differs: cudaMemset is hipMemset
  double scale = rsqrt(2.0);  // hip-differs: 1. / sqrt(x)
  stop << <1, 1 >> > ();  // hipify-miss: without spaces
  accumulate<<<1, 1>>>(total);
  THCudaCheck(cudaGetLastError());  // torch-removed: THCudaCheck
  at::unheard_of();  // torch-removed: this torch has no at::unheard_of, or the header
}
