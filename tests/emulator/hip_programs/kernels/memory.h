// Private and flat memory, calls, atomics and printing.

#include "../scenarios.h"

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int second(const int* values) { return values[1]; }
__device__ int (*functions[])(int) = {fibonacci, [](int n) { return -n; }};
__constant__ int kTens[] = {10, 20, 30};

__global__ void reach(int* out) {
  __shared__ int shared[2];
  int own[300], in_registers[16];
  const int lane = threadIdx.x;
  for (int i = 0; i < 300; ++i) own[i] = i * lane;
  for (int i = 0; i < 16; ++i) in_registers[i] = i + lane;
  in_registers[gridDim.x + 2] = 1000;
  shared[lane % 2] = 5;
  // One instruction reaches private, shared and constant memory, in different lanes.
  const int* place = lane % 3 == 0 ? own + lane : lane % 3 == 1 ? shared : kTens;
  out[lane] = second(place) + functions[lane % 2](lane % 8) + in_registers[gridDim.x + 2] +
              in_registers[gridDim.x];
}

SCENARIO(calls_and_address_spaces) {
  // The kernel's own array fills the default stack, and would leave its calls no room.
  OK(hipDeviceSetLimit(hipLimitStackSize, 4096));
  int* out = on_device(64);
  reach<<<1, 64>>>(out);
  const Ints got = on_host(out, 64), even = {0, 1, 3, 8};
  for (int lane = 0; lane < 64; ++lane) {
    const int read = lane % 3 == 0 ? (lane + 1) * lane : lane % 3 == 1 ? 5 : 20;
    EXPECT(got[lane] == read + (lane % 2 ? -(lane % 8) : even[lane % 8 / 2]) + 1001 + lane);
  }
}

__global__ void number_threads(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[block * 105 + thread] = block * 105 + thread;
}

SCENARIO(three_dimensions) {
  int* out = on_device(24 * 105);
  number_threads<<<dim3(2, 3, 4), dim3(7, 5, 3)>>>(out);
  int next = 0;
  for (const int number : on_host(out, 24 * 105)) EXPECT(number == next++);
}

struct Totals {
  int sum, least;
  unsigned most, wrapped, bits, swapped;
  unsigned long long wide;
  float single;
  double twice;
};

__device__ void count(Totals& totals, int i) {
  atomicSub(&totals.sum, -i);
  atomicMin(&totals.least, -i);
  atomicMax(&totals.most, i);
  atomicInc(&totals.wrapped, 99);
  atomicOr(&totals.bits, 1u << i % 32);
  atomicAdd(&totals.wide, 1ull << 31);
  atomicAdd(&totals.single, 0.5f);
  unsafeAtomicAdd(&totals.twice, 0.25);
  for (unsigned seen = totals.swapped, last = ~seen; seen != last;) {
    last = seen;
    seen = atomicCAS(&totals.swapped, last, last + 3);
  }
}

__global__ void count_everywhere(Totals* all, Totals* each) {
  __shared__ Totals own;
  if (threadIdx.x == 0) own = {};
  __syncthreads();
  count(own, threadIdx.x);
  count(*all, blockIdx.x * blockDim.x + threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) each[blockIdx.x] = own;
}

SCENARIO(atomics) {
  Totals* totals = on_device<Totals>(21);
  OK(hipMemset(totals, 0, sizeof(Totals)));
  count_everywhere<<<20, 130>>>(totals, totals + 1);
  int n = 20 * 130;
  for (const Totals& got : on_host(totals, 21)) {
    EXPECT(got.sum == n * (n - 1) / 2 && got.least == 1 - n && got.most == n - 1);
    EXPECT(got.wrapped == n % 100 && got.bits == ~0u && got.swapped == 3 * n);
    EXPECT(got.wide == uint64_t(n) << 31 && got.single == n / 2.f && got.twice == n / 4.0);
    n = 130;
  }
}

__global__ void use_heap(int* out) {
  volatile int* own = new int[10];
  own[9] = threadIdx.x;
  out[threadIdx.x] = own[9];
  delete[] own;
}

SCENARIO(device_heap) {
  int* out = on_device(70);
  use_heap<<<1, 70>>>(out);
  EXPECT(on_host(out, 70)[69] == 69);
}

__global__ void print_all_kinds() {
  printf("%03d|%-6s|%*.2f|%lld|%x|%c|100%%\n", blockIdx.x, "text", 7, 1.5, -(1ll << 40), 255, 'z');
}

SCENARIO(printing) { print_all_kinds<<<300, 1>>>(); }
