// How each floating-point type is stored, widened for a sum, and rounded back.
#pragma once

#include "device/runtime.h"

#if defined(__HIPCC__)
#include <hip/hip_fp16.h>
#else
#include <cuda_fp16.h>
#endif

namespace megablocks::gpu {

template <typename T>
struct NativeFloat {
  using Stored = T;
  using Wide = T;
  __device__ static T widen(T value) { return value; }
  __device__ static T narrow(T value) { return value; }
};

struct Float16 {
  using Stored = __half;
  using Wide = float;
  __device__ static float widen(__half value) { return __half2float(value); }
  __device__ static __half narrow(float value) { return __float2half(value); }
};

// The upper half of a float. The vendors' own types differ in name and in how they round.
struct BFloat16 {
  using Stored = uint16_t;
  using Wide = float;
  static constexpr uint16_t kQuietNan = 0x7fc0;

  __device__ static float widen(uint16_t value) { return __uint_as_float(uint32_t{value} << 16); }

  __device__ static uint16_t narrow(float value) {
    if (value != value) return kQuietNan;
    const uint32_t bits = __float_as_uint(value);
    const uint32_t to_nearest_even = 0x7fff + ((bits >> 16) & 1);
    return static_cast<uint16_t>((bits + to_nearest_even) >> 16);
  }
};

}  // namespace megablocks::gpu
