#include <cuda_runtime.h>
#include "block_shape.h"  // fault

__global__ void fill(int* out) { out[threadIdx.x] = kRows; }
