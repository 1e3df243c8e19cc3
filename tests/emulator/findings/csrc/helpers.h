#pragma once

__device__ __forceinline__ void count_one(int* counter) {
  atomicAdd(counter, 1);  // past_the_end_in_a_header
}
