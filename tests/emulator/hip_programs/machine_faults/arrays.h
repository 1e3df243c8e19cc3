#include "cases.h"

__device__ int first_table[64], second_table[64], third_table[64];
__constant__ int first_weights[64] = {1}, second_weights[64] = {2}, third_weights[64] = {3};

template <typename T>
__device__ T reversed(T value) {
  __shared__ T slots[64];
  slots[threadIdx.x] = value;
  __syncthreads();
  return slots[63 - threadIdx.x];
}

CASE(arrays_are_chosen, 128) {
  __shared__ int low[64], high[64];
  const int i = threadIdx.x;
  if (i < n) low[i] = x[i];
  if (i < n) high[i] = x[i + 1];
  __syncthreads();
  y[i] = (i < 64 ? low[i] : high[i - 64]) + low[i % 64] + high[i % 64];
  __syncthreads();
  (i < n ? low : high)[i % 64] = 1;
  (i < n ? first_table : second_table)[i % 64] = (i < n ? first_weights : third_weights)[i % 64];
  __syncthreads();
  for (int turn = 0; turn < n; ++turn) y[i] += (turn % 2 ? low : high)[turn];
}

CASE(arrays_share_memory, 64) {
  __shared__ union {
    int whole[64];
    short parts[128];
  } both;
  __shared__ int other[64];
  extern __shared__ int ints[];
  extern __shared__ float floats[];
  const int i = threadIdx.x;
  both.whole[i] = other[i] = ints[i] = reversed(x[i]) + reversed<double>(i) + reversed<char>(i);
  __syncthreads();
  both.parts[i] = floats[i] = other[63 - i];
  __syncthreads();
  y[i] = both.whole[63 - i] + ints[63 - i];
}

CASE(array_name_is_hidden, 64) {
  __shared__ int tile[64], spare[64];
  tile[threadIdx.x] = 1;
  spare[63 - threadIdx.x] = 2;
  for (int* tile : {+spare}) tile[threadIdx.x] += n;
  __syncthreads();
  y[threadIdx.x] = tile[63 - threadIdx.x] + spare[63 - threadIdx.x];
}

CASE(read_of_next_array_is_dropped, 64) {
  __shared__ int low[64], high[64];
  const int i = threadIdx.x;
  low[i] = x[i];
  __syncthreads();
  high[i] = x[i + 1];
  __syncthreads();
  const int next = low[i + 1], previous = high[i - 1];
  y[i] = i > 0 && i < n - 1 ? next + previous : 0;
}

CASE(stores_leave_nested_loops, 64) {
  __shared__ int sums[64];
  __shared__ short lasts[64];
  const int i = threadIdx.x;
  sums[i] = x[i];
  __syncthreads();
  lasts[i] = x[i + 1];
  __syncthreads();
  for (int row = 0; row < n - 60; ++row) {
    for (int column = 0; column < n - 60; ++column) {
      lasts[i] = n;
      sums[i] += x[column];
    }
  }
  __syncthreads();
  y[i] = sums[63 - i] + lasts[63 - i];
}

// The compiler puts the largest array first, and the dynamic one last.
CASE(write_into_next_array, 128) {
  __shared__ int large[64], small[32];
  if (threadIdx.x <= n) large[threadIdx.x] = 1;  // write_into_next_array
  __syncthreads();
  if (threadIdx.x < 32) small[threadIdx.x] = 2;
  __syncthreads();
  y[threadIdx.x] = large[threadIdx.x % 61] + small[threadIdx.x % 31];
}

CASE(one_lane_into_dynamic_array, 512) {
  __shared__ int sums[4];
  extern __shared__ int rest[];
  if (threadIdx.x < n) rest[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x % 64 == 0) sums[threadIdx.x / 64] = 2;  // one_lane_into_dynamic_array
  __syncthreads();
  y[threadIdx.x] = sums[threadIdx.x % 4] + rest[threadIdx.x % 64];
}

CASE(atomic_into_next_array, 64) {
  __shared__ int bins[64], small[32];
  bins[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x < 32) small[threadIdx.x] = 2;
  __syncthreads();
  atomicAdd(&bins[x[threadIdx.x + 1]], 1);  // atomic_into_next_array
  __syncthreads();
  y[threadIdx.x] = bins[threadIdx.x] + small[threadIdx.x % 31];
}

CASE(read_from_next_array, 64) {
  __shared__ int rows[2][32], small[32];
  rows[threadIdx.x / 32][threadIdx.x % 32] = 1;
  __syncthreads();
  if (threadIdx.x < 32) small[threadIdx.x] = 2;
  __syncthreads();
  int sum = small[threadIdx.x % 31];
  sum += rows[1][threadIdx.x];  // read_from_next_array
  y[threadIdx.x] = sum;
}

CASE(write_into_next_variable, 64) {
  second_table[threadIdx.x + 1] = 1;  // write_into_next_variable
}

CASE(read_from_next_constant, 64) {
  y[threadIdx.x] = second_weights[n];  // read_from_next_constant
}
