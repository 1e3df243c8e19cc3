// A kernel that needs no torch, for hipcc and nvcc alike. It is called through ctypes.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

namespace {

constexpr int kBlock = 256;

__global__ void add(const float* x, const float* y, float* sum, int count) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  if (i < count) sum[i] = x[i] + y[i];
}

}  // namespace

// Adds two host arrays on the GPU. Returns the name of the first error, or null.
extern "C" const char* probe_add(const float* x, const float* y, float* sum, int count) {
  const size_t bytes = count * sizeof(float);
  float* memory = nullptr;
  auto status = GPU(Malloc)(&memory, 3 * bytes);
  if (!status) status = GPU(Memcpy)(memory, x, bytes, GPU(MemcpyHostToDevice));
  if (!status) status = GPU(Memcpy)(memory + count, y, bytes, GPU(MemcpyHostToDevice));
  if (!status) {
    add<<<(count + kBlock - 1) / kBlock, kBlock>>>(memory, memory + count, memory + 2 * count, count);
    status = GPU(GetLastError)();
  }
  if (!status) status = GPU(Memcpy)(sum, memory + 2 * count, bytes, GPU(MemcpyDeviceToHost));
  (void)GPU(Free)(memory);
  return status ? GPU(GetErrorString)(status) : nullptr;
}
