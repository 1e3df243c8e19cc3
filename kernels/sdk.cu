// Proves that a ROCm toolchain compiles a kernel, and has the headers that torch's include.
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>
#include <hipblaslt/hipblaslt.h>
#include <hipsolver/hipsolver.h>
#include <hipsparse/hipsparse.h>
#include <thrust/complex.h>

#include <hipcub/block/block_reduce.hpp>

// The sine comes from the device libraries.
__global__ void sine(float* x) { x[threadIdx.x] = sinf(x[threadIdx.x]); }
