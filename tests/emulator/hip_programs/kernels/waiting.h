// Waves and blocks that wait for each other, and must get their turn.
#include <hip/hip_cooperative_groups.h>

#include "../scenarios.h"

__global__ void wait_for_next_block(volatile int* chain) {
  const int block = blockIdx.x;
  while (block + 1 < gridDim.x && chain[block + 1] < 0) {
  }
  chain[block] = block + 1 < gridDim.x ? chain[block + 1] + 1 : 0;
}

SCENARIO(blocks_wait_for_later_ones) {
  int* chain = on_device(100);
  OK(hipMemset(chain, -1, 100 * sizeof(int)));
  wait_for_next_block<<<100, 1>>>(chain);
  EXPECT(on_host(chain, 1)[0] == 99);
}

__global__ void wait_for_last_wave(volatile int* flag) {
  if (threadIdx.x == 128) flag[0] = 1;
  while (flag[0] != 1) {
  }
}

SCENARIO(waves_wait_for_later_ones) {
  wait_for_last_wave<<<1, 192>>>(on_device(1));
  OK(hipDeviceSynchronize());
}

__global__ void reverse_blocks(int* numbers) {
  numbers[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  numbers[gridDim.x + blockIdx.x] = numbers[gridDim.x - 1 - blockIdx.x];
}

SCENARIO(grid_synchronises) {
  int* numbers = on_device(100);
  void* arguments[] = {&numbers};
  OK(hipLaunchCooperativeKernel(reverse_blocks, 50, 128, arguments, 0, nullptr));
  EXPECT(on_host(numbers, 100)[50] == 49);
}

__global__ void overrun_from_block(int* out, int first) {
  if (blockIdx.x >= first) out[1] = 0;
}

SCENARIO(many_blocks_fault) { overrun_from_block<<<40000, 64>>>(on_device(1), 30000); }
