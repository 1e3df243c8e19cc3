// The casts and divisions of torch's GPU kernels, whose results C++ leaves open for some operands.
#include <c10/util/TypeCast.h>
#include <c10/util/generic_math.h>
#include <hip/hip_runtime.h>

template <typename To, typename From>
__global__ void cast(To* out, const From* in) {
  out[threadIdx.x] = c10::convert<To>(in[threadIdx.x]);
}

// A kernel for each, as in torch, since the compiler would merge their code.
template <typename T, int kind>
__global__ void divide(T* out, const T* dividends, const T* divisors) {
  const T a = dividends[threadIdx.x], b = divisors[threadIdx.x];
  if constexpr (kind == 0) out[threadIdx.x] = a / b;
  if constexpr (kind == 1) out[threadIdx.x] = c10::div_floor_integer(a, b);
  if constexpr (kind == 2) out[threadIdx.x] = a % b;
}

#define CAST(to, from, From)                                               \
  extern "C" void from##_to_##to(int count, to##_t* out, const From* in) { \
    cast<<<1, count>>>(out, in);                                           \
  }

#define DIVIDE(type, name, kind)                                                                  \
  extern "C" void name##_##type(int count, type##_t* out, const type##_t* a, const type##_t* b) { \
    divide<type##_t, kind><<<1, count>>>(out, a, b);                                              \
  }

#define ALL_FOR(type)                 \
  CAST(type, float16, c10::Half)      \
  CAST(type, bfloat16, c10::BFloat16) \
  CAST(type, float32, float)          \
  CAST(type, float64, double)         \
  DIVIDE(type, trunc, 0)              \
  DIVIDE(type, floor, 1)              \
  DIVIDE(type, fmod, 2)

ALL_FOR(uint8)
ALL_FOR(int8)
ALL_FOR(int16)
ALL_FOR(int32)
ALL_FOR(int64)
