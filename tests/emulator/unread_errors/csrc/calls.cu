// Calls that fail. A comment names the function where a finding belongs to its line.
#include <cuda_runtime.h>

#include <tuple>

__global__ void idle() {}
__constant__ int setting;

const void* const kIdle = reinterpret_cast<const void*>(idle);
constexpr auto kSharedBytes = cudaFuncAttributeMaxDynamicSharedMemorySize;

extern "C" {

int empty_grid() {
  idle<<<0, 64>>>();  // empty_grid
  idle<<<1, 64>>>();
  return 0;
}

int result_checked() {
  const auto error = cudaFuncSetAttribute(kIdle, kSharedBytes, 96 << 10);  // result_checked
  return error != cudaSuccess;
}

int only_peeked() {
  const int one = 1;
  std::ignore = cudaMemcpyToSymbol(setting, &one, 4, 0, cudaMemcpyDefault);  // only_peeked
  return cudaPeekAtLastError();
}

int huge_block() {
  idle<<<1, 2048>>>();
  return 0;
}

int waived() {
  idle<<<dim3(1, 0), 64>>>();  // kernelwright: ignore[unread-error]
  return 0;
}

int cleared() {
  std::ignore = cudaFuncSetAttribute(kIdle, kSharedBytes, 96 << 10);
  idle<<<1, 64>>>();
  return cudaGetLastError();
}

int on_another_thread() {
  return cudaSetDevice(3) != cudaSuccess;  // on_another_thread
}
}
