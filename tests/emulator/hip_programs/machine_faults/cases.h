#pragma once

#include <numeric>

#include "../scenarios.h"

// The kernel gets 1024 ints that count from 0, room for as many, and the number 64.
inline void run_case(void (*kernel)(int*, int*, int), int threads) {
  Ints counting(1024);
  std::iota(counting.begin(), counting.end(), 0);
  int *x = on_device(1024), *y = on_device(1024);
  OK(hipMemcpy(x, counting.data(), 4096, hipMemcpyHostToDevice));
  OK(hipMemset(y, 0, 4096));
  kernel<<<1, threads, 256>>>(x, y, 64);
}

// A scenario with the name of the kernel whose fault it shows.
#define SCENARIO_OF(kernel)                                       \
  static void run_##kernel();                                     \
  static auto kernel##_entry = scenarios[#kernel] = run_##kernel; \
  static void run_##kernel()

#define CASE(name, threads)                      \
  __global__ void name(int* x, int* y, int n);   \
  SCENARIO_OF(name) { run_case(name, threads); } \
  __global__ void name(int* x, int* y, int n)
