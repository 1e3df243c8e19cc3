#include <cuda_runtime.h>
#include <cub/warp/warp_exchange.cuh>  // fault

__global__ void nothing() {}
