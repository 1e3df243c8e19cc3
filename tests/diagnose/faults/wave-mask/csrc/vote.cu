#include <cuda_runtime.h>

#include "lanes.cuh"

__global__ void first_of_warp(int* values) { values[threadIdx.x] = broadcast(values[threadIdx.x]); }
