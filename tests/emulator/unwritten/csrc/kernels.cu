// verify.py gives unwritten memory to each kernel. A comment marks the reads whose value it uses.
#include <cuda_runtime.h>

#define KERNEL(name, ...)                               \
  __global__ void name##_kernel(const int* x, int* y) { \
    const int t = threadIdx.x;                          \
    __VA_ARGS__;                                        \
  }                                                     \
  extern "C" void name(const int* x, int* y, int n) { name##_kernel<<<1, n>>>(x, y); }

KERNEL(padded, y[t] = x[t] * 3)
KERNEL(written, y[x[t] & 1] = 1)
KERNEL(waived, y[x[t] & 1] = 1; y[2] = 5)  // kernelwright: ignore[uninitialised]

KERNEL(compared, y[t] = x[t] * 3)      // found
KERNEL(summed, y[t] = x[t] * 3)        // found
KERNEL(scaled, y[t] = x[t] * 3)        // found
KERNEL(near, y[t] = x[t] * 3)          // found
KERNEL(fetched, y[t] = x[t] * 3)       // found
KERNEL(transposed, y[x[t] & 1] = 1)    // found
KERNEL(concatenated, y[x[t] & 1] = 1)  // found
