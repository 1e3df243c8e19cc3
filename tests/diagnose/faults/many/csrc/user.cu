#include <cuda_runtime.h>

__device__ float halve(float value);
__global__ void halve_first(float* values) { *values = halve(*values); }  // undefined-symbol: csrc/tile.cu defines
