#pragma once

template <typename T>
__device__ T broadcast(T value) {
  return __shfl_sync(0xffffffff, value, 0);  // fault
}
