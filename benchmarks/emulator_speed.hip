// Times one kernel, and the same work as a plain loop on the host. Prints both, in seconds, and
// the bytes of its arrays. The host's loops are compiled without vector instructions.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int kBlock = 256;

struct Polynomial {
  static constexpr int kCount = 1 << 21;
  __host__ __device__ static float at(const float* x, const float* y, int i) {
    float sum = 0;
    for (int term = 0; term < 32; ++term) sum = sum * x[i] + y[i];
    return sum;
  }
};

struct Hash {
  static constexpr int kCount = 1 << 21;
  __host__ __device__ static float at(const float* x, const float*, int i) {
    unsigned bits = i;
    for (int round = 0; round < 8; ++round) bits = (bits ^ bits >> 15) * 0x2c1b3c6d + round;
    return bits & 1 ? x[i] : bits >> 8;
  }
};

struct Silu {
  static constexpr int kCount = 1 << 22;
  __host__ __device__ static float at(const float* x, const float* y, int i) {
    return x[i] / (1 + expf(-x[i])) * y[i];
  }
};

struct Add {
  static constexpr int kCount = 1 << 25;
  __host__ __device__ static float at(const float* x, const float* y, int i) { return x[i] + y[i]; }
};

template <typename Work>
__global__ void kernel(const float* x, const float* y, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = Work::at(x, y, i);
}

template <typename Work>
__attribute__((noinline)) void loop(const float* x, const float* y, float* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = Work::at(x, y, i);
}

template <typename Function>
double best_time(Function function) {
  double best = INFINITY;
  for (int attempt = 0; attempt < 7; ++attempt) {
    const auto started = std::chrono::steady_clock::now();
    function();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    best = std::min(best, taken.count());
  }
  return best;
}

template <typename Work>
void time_both() {
  constexpr int count = Work::kCount;
  float *x, *y, *out;
  for (float** array : {&x, &y, &out}) hipMallocManaged(array, count * sizeof(float));
  for (int i = 0; i < count; ++i) x[i] = y[i] = i % 1000 / 1001.f;
  const double emulated =
      best_time([&] { kernel<Work><<<count / kBlock, kBlock>>>(x, y, out, count); });
  hipDeviceSynchronize();
  for (int i = 0; i < count; ++i) {
    const float wanted = Work::at(x, y, i);
    if (!(std::abs(out[i] - wanted) <= 1e-4 * wanted)) std::exit(EXIT_FAILURE);
  }
  const double plain = best_time([&] { loop<Work>(x, y, out, count); });
  std::printf("%g %g %zu\n", emulated, plain, 3 * count * sizeof(float));
}

int main(int, char** words) {
  const std::string name = words[1];
  if (name == "polynomial") time_both<Polynomial>();
  if (name == "hash") time_both<Hash>();
  if (name == "silu") time_both<Silu>();
  if (name == "add") time_both<Add>();
}
