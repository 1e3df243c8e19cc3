#include "cases.h"

// Raises a byte to `value`, by way of its aligned word. It makes no swap if none is needed.
__device__ inline void raise_byte(uint8_t* place, unsigned value) {
  auto* word = reinterpret_cast<unsigned*>(place - uint64_t(place) % 4);
  const int shift = uint64_t(place) % 4 * 8;
  for (unsigned old = *word; (old >> shift & 255) < value;) {
    old = atomicCAS(word, old, (old & ~(255 << shift)) | value << shift);  // past_the_last_byte
  }
}

inline uint8_t* five_zeros() {
  uint8_t* bytes = on_device<uint8_t>(5);
  OK(hipMemset(bytes, 0, 5));
  return bytes;
}

__global__ void last_byte(uint8_t* bytes, int value) { raise_byte(bytes + threadIdx.x, value); }
__global__ void past_the_last_byte(uint8_t* bytes) { raise_byte(bytes + threadIdx.x, 7); }
__global__ void word_is_only_read(const int* words, int* y) {
  y[threadIdx.x] = words[threadIdx.x] & 1;  // word_is_only_read
}

SCENARIO(last_byte_is_raised) {
  uint8_t* bytes = five_zeros();
  last_byte<<<1, 5>>>(bytes, 7);
  EXPECT(on_host(bytes, 5) == std::vector<uint8_t>(5, 7));
}
SCENARIO(last_byte_needs_no_swap) { last_byte<<<1, 5>>>(five_zeros(), 0); }
SCENARIO_OF(past_the_last_byte) { past_the_last_byte<<<1, 6>>>(five_zeros()); }
SCENARIO_OF(word_is_only_read) { word_is_only_read<<<1, 2>>>((int*)five_zeros(), on_device(2)); }

__global__ void add_to_host(float* sum) {
  unsafeAtomicAdd(sum, 1.f);  // add_to_host
}

inline void add_to_host_with(unsigned flags) {
  float* sum;
  OK(hipHostMalloc(&sum, sizeof *sum, flags));
  *sum = 0;
  add_to_host<<<1, 64>>>(sum);
}
SCENARIO_OF(add_to_host) { add_to_host_with(hipHostMallocDefault); }
SCENARIO(other_host_sum) { add_to_host_with(hipHostMallocNonCoherent); }

using Halves = _Float16 __attribute__((ext_vector_type(2)));

__global__ void dot_of_denormals(float* out, float tiny) {
  const Halves small{_Float16(tiny), _Float16(tiny * 1024)}, large{1024, 1024};
  *out = __builtin_amdgcn_fdot2(small, large, 0.f, false);
}

SCENARIO(print_dot_of_denormals) {
  float* out = on_device<float>(1);
  dot_of_denormals<<<1, 1>>>(out, 0x1p-20f);
  std::printf("%g\n", on_host(out, 1)[0] * 1024);
}
