// Times one kernel, and the same work as a plain loop on the host. Prints both, in seconds, and
// the bytes of its arrays. The host's loops are compiled without vector instructions.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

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
double seconds_of(Function function) {
  const auto started = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

float* on_device(const std::vector<float>& values) {
  float* array;
  hipMalloc(&array, values.size() * sizeof(float));
  hipMemcpy(array, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice);
  return array;
}

// Each launch fills an array that nobody has written, as an op fills its `torch.empty`.
template <typename Work>
double launch(const float* x, const float* y, float* result) {
  constexpr int count = Work::kCount;
  float* out;
  hipMalloc(&out, count * sizeof(float));
  const double seconds =
      seconds_of([&] { kernel<Work><<<count / kBlock, kBlock>>>(x, y, out, count); });
  if (result) hipMemcpy(result, out, count * sizeof(float), hipMemcpyDeviceToHost);
  hipFree(out);
  return seconds;
}

template <typename Work>
void time_both() {
  constexpr int count = Work::kCount;
  std::vector<float> x(count), out(count), wanted(count);
  for (int i = 0; i < count; ++i) x[i] = i % 1000 / 1001.f;
  const std::vector<float> y = x;
  const float *device_x = on_device(x), *device_y = on_device(y);
  double emulated = INFINITY, plain = INFINITY;
  for (int attempt = 0; attempt < 7; ++attempt) {
    emulated = std::min(emulated, launch<Work>(device_x, device_y, out.data()));
    plain =
        std::min(plain, seconds_of([&] { loop<Work>(x.data(), y.data(), wanted.data(), count); }));
  }
  for (int i = 0; i < count; ++i) {
    if (!(std::abs(out[i] - wanted[i]) <= 1e-4 * wanted[i])) std::exit(EXIT_FAILURE);
  }
  std::printf("%g %g %zu\n", emulated, plain, 3 * count * sizeof(float));
}

// With no arrays on the host, so that the process's memory is all the emulator's.
void only_launch() {
  float* inputs[2];
  for (float*& array : inputs) {
    hipMalloc(&array, Add::kCount * sizeof(float));
    hipMemset(array, 0, Add::kCount * sizeof(float));
  }
  launch<Add>(inputs[0], inputs[1], nullptr);
}

int main(int, char** words) {
  const std::string name = words[1];
  if (name == "polynomial") time_both<Polynomial>();
  if (name == "hash") time_both<Hash>();
  if (name == "silu") time_both<Silu>();
  if (name == "add") time_both<Add>();
  if (name == "memory") only_launch();
}
