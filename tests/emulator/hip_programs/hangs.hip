// Kernels that can never end, and slow ones that look like them.
#include <hip/hip_cooperative_groups.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "scenarios.h"

int* zeros() {
  int* words = on_device(64);
  OK(hipMemset(words, 0, 64 * sizeof(int)));
  return words;
}

// `n` is the program's second argument: how long a slow kernel is.
int length;
#define KERNEL(name, blocks, threads)                                   \
  __global__ void name##_kernel(int* words, volatile int* flag, int n); \
  SCENARIO(name) {                                                      \
    int* words = zeros();                                               \
    name##_kernel<<<blocks, threads>>>(words + 1, words, length);       \
  }                                                                     \
  __global__ void name##_kernel(int* words, volatile int* flag, int n)

KERNEL(spins, 3, 128) {
  while (!*flag) {
  }
}

KERNEL(spins_on_shared_memory, 5000, 128) {
  __shared__ volatile int ready;
  ready = 0;
  __syncthreads();
  while (!ready) __builtin_amdgcn_s_sleep(1);
}

KERNEL(does_nothing, 5000, 64) {
  while (true) asm volatile("");
}

KERNEL(lock_is_never_released, 2, 1) {
  while (atomicExch(words, 1)) {
  }
}

KERNEL(lanes_share_a_lock, 1, 64) {
  while (atomicCAS(words, 0, 1)) {
  }
  words[1] += 1;
  atomicExch(words, 0);
}

KERNEL(barrier_is_not_reached, 1, 128) {
  while (threadIdx.x < 64 && !*flag) {
  }
  __syncthreads();
  *flag = 1;
}

KERNEL(spins_through_barriers, 1, 256) {
  __shared__ int ready;
  do {
    __syncthreads();
    if (threadIdx.x == 0) ready = *flag;
    __syncthreads();
  } while (!ready);
}

KERNEL(backs_off, 1, 64) {
  for (int pause = 1; !*flag; pause = min(2 * pause, 64)) {
    for (int turn = 0; turn < pause; ++turn) __builtin_amdgcn_s_sleep(1);
  }
}

KERNEL(counts_its_tries, 2, 64) {
  long tries = 0;
  int own_tries = 0;
  while (!(*flag & 4)) ++tries, own_tries += threadIdx.x;
  words[0] = tries + (tries >> 32) + own_tries;
}

KERNEL(counts_beside_a_barrier, 1, 128) {
  int tries = 0;
  while (!__syncthreads_or(*flag)) ++tries;
  words[0] = tries;
}

KERNEL(counts_beside_a_shuffle, 1, 64) {
  int tries = 0;
  while (!__shfl(threadIdx.x ? 0 : *flag, 0)) ++tries;
  words[0] = tries;
}

KERNEL(counts_beside_the_first_lane, 1, 64) {
  int tries = 0;
  while (!__builtin_amdgcn_readfirstlane(*flag)) ++tries;
  words[0] = tries;
}

__device__ int table[4096];

KERNEL(probes_a_full_table, 1, 64) {
  unsigned slot = threadIdx.x;
  while (table[slot] != n + 1) slot = (slot + 1) % 4096;
  table[slot] = 0;
}

// Each block takes all of a compute unit's shared memory, of which gfx942 has 304. A plain read
// does not show the emulator that they wait.
__global__ void meet(int* arrived) {
  atomicAdd(arrived, 1);
  while (*arrived < gridDim.x) __threadfence();
}

SCENARIO(all_blocks_fit) { meet<<<304, 1, 64 << 10>>>(zeros()); }
SCENARIO(one_block_too_many) { meet<<<305, 1, 64 << 10>>>(zeros()); }

KERNEL(one_block_of_many_waits, 20000, 64) {
  while (blockIdx.x < 8 && !*flag) {
  }
}

SCENARIO(spins_beside_another_stream) {
  hipStream_t streams[2];
  for (hipStream_t& each : streams) OK(hipStreamCreateWithFlags(&each, hipStreamNonBlocking));
  spins_kernel<<<1, 64, 0, streams[0]>>>(nullptr, zeros(), 0);
}

KERNEL(gives_up, 1, 64) {
  for (int tries = 0; tries < n && !*flag; ++tries) {
  }
}

// The check of unwritten memory lets taint end at a bitwise or. That of hangs must not.
KERNEL(gives_up_by_its_bits, 1, 64) {
  for (unsigned tries = threadIdx.x; (tries | *flag) < n;)
    asm volatile("v_add_u32 %0, %0, 1" : "+v"(tries));
}

KERNEL(gives_up_by_a_shuffle, 1, 64) {
  int tries = 0;
  while (__shfl(tries, 5) < n) tries += threadIdx.x == 5;
  words[0] = tries;
}

// In these three, the count decides only which lane is read or written.
KERNEL(gives_up_by_the_lane_it_shuffles, 1, 64) {
  unsigned tries = 0;
  while (!__shfl(threadIdx.x, tries >> 30)) ++tries;
  words[0] = tries;
}

KERNEL(gives_up_by_the_lane_it_reads, 1, 64) {
  unsigned tries = 0;
  while (!__builtin_amdgcn_readlane(threadIdx.x, tries >> 30)) ++tries;
  words[0] = tries;
}

KERNEL(gives_up_by_the_lane_it_writes, 1, 64) {
  int marks = 0;
  for (unsigned tries = 0; !__builtin_amdgcn_readlane(marks, 1); ++tries)
    asm volatile("v_readfirstlane_b32 s20, %1\n v_writelane_b32 %0, 1, s20"
                 : "+v"(marks)
                 : "v"(tries >> 30)
                 : "s20");
}

KERNEL(counts_in_memory, 1, 1) {
  while (*flag < n) *flag = *flag + 1;
}

KERNEL(counts_atomically, 1, 1) {
  while (atomicAdd(words, 1) < n) {
  }
}

KERNEL(watches_the_clock, 1, 64) {
  while (clock64() < 16384L * n) {
  }
}

KERNEL(waits_for_a_slow_block, 6, 128) {
  if (blockIdx.x == 5 && threadIdx.x < 64) {
    for (int turn = 0; turn < n; ++turn) (void)*flag;
    *flag = 1;
  }
  while (!*flag) __builtin_amdgcn_s_sleep(1);
}

SCENARIO(waits_for_a_thread_of_the_host) {
  int* flag;
  OK(hipHostMalloc(&flag, sizeof(int)));
  *flag = 1;
  // The first launch decodes the kernel, which takes a while.
  spins_kernel<<<1, 64>>>(nullptr, flag, 0);
  OK(hipDeviceSynchronize());
  *flag = 0;
  std::thread setter([flag] {
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
    std::atomic_ref<int>{*flag}.store(1);
  });
  spins_kernel<<<1, 64>>>(nullptr, flag, 0);
  setter.join();
}

int main(int, char** words) {
  length = std::atoi(words[2]);
  scenarios.at(words[1])();
}
