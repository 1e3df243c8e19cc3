// Runs an expression of a, b and c on the GPU and on the host, over edge and seeded values.
#pragma once

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <type_traits>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f16 = _Float16;

// Not a multiple of 64, so that the last wave has inactive lanes.
constexpr int kCount = 12001;
inline int compared = 0, failures = 0;

template <typename T>
constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_same_v<T, f16>;

template <typename T>
__host__ __device__ u64 bits(T value) {
  u64 word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

template <typename T>
__host__ __device__ T from_bits(u64 word) {
  T value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

inline u64 random_bits() {
  static u64 state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return state ^ state >> 29;
}

constexpr int kEdges = 18;

template <typename T>
T edge(int index) {
  constexpr u64 sign = u64{1} << (8 * sizeof(T) - 1);
  if constexpr (kIsFloat<T>) {
    const u64 one = bits(T(1)), infinity = bits(T(INFINITY)), normal = bits(T(2)) - one;
    const u64 sizes[] = {
        0, 1, normal - 1, normal, one, one + normal / 2, infinity - 1, infinity, bits(T(NAN))};
    return from_bits<T>(sizes[index / 2] | (index % 2 ? sign : 0));
  } else {
    const u64 sizes[] = {0, 1, 2, 31, 32, 255, 0xffffff, 0xffffffff, sign - 1};
    return index % 2 ? ~sizes[index / 2] : sizes[index / 2];
  }
}

// Half of them have any bits at all. The others are of everyday size.
template <typename T>
T seeded() {
  const u64 word = random_bits();
  if (random_bits() >> 63) {
    const T value = from_bits<T>(word);
    return value == value ? value : T(0);
  }
  if constexpr (kIsFloat<T>) return T(i64(word) * 0x1p-58);
  return T(i64(word) >> random_bits() % 64);
}

template <typename T>
const T* inputs() {
  static T* values = [] {
    T* all;
    hipMallocManaged(&all, 3 * kCount * sizeof(T));
    for (int i = 0; i < kCount; ++i) {
      for (int k = 0, rest = i; k < 3; ++k, rest /= kEdges) {
        all[3 * i + k] = i < kEdges * kEdges * kEdges ? edge<T>(rest % kEdges) : seeded<T>();
      }
    }
    return all;
  }();
  return values;
}

// With one value for each block, the compiler uses the scalar unit.
template <bool is_uniform, typename T, typename R, typename F>
__global__ void apply(F function, const T* __restrict__ in, R* __restrict__ out) {
  const int i = is_uniform ? blockIdx.x : blockIdx.x * 256 + threadIdx.x;
  if (i < kCount) out[i] = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}

template <typename R>
bool agrees(R got, R wanted, u64 ulps) {
  if constexpr (kIsFloat<R>) {
    if (got != got || wanted != wanted) return got != got && wanted != wanted;
  }
  return bits(got) - bits(wanted) + ulps <= 2 * ulps;
}

template <bool is_uniform, typename T, typename Device, typename Host>
void compare(const char* text, u64 ulps, Device on_device, Host on_host) {
  const T* in = inputs<T>();
  using R = decltype(on_host(in[0], in[0], in[0]));
  R* out;
  hipMallocManaged(&out, kCount * sizeof(R));
  apply<is_uniform>
      <<<is_uniform ? kCount : kCount / 256 + 1, is_uniform ? 1 : 256>>>(on_device, in, out);
  hipDeviceSynchronize();
  ++compared;
  for (int i = 0; i < kCount; ++i, in += 3) {
    const R wanted = on_host(in[0], in[1], in[2]);
    if (agrees(out[i], wanted, ulps)) continue;
    std::printf("%s of %zu bytes, for %lx %lx %lx: %lx, not %lx\n", text, sizeof(T), bits(in[0]),
                bits(in[1]), bits(in[2]), bits(out[i]), bits(wanted));
    ++failures;
    break;
  }
  hipFree(out);
}

#define COMPARE(is_uniform, T, ulps, device, host)                    \
  compare<is_uniform, T>(                                             \
      #device, ulps, [] __device__(T a, T b, T c) { return device; }, \
      [](T a, T b, T c) { return host; })

// The same C++ on both sides, bit for bit.
#define SAME(T, expression) COMPARE(false, T, 0, expression, expression)
#define SAME_SCALAR(T, expression) COMPARE(true, T, 0, expression, expression)
// Device code against its definition in plain C++: bit for bit, or within some last places.
#define DEFINED(T, device, host) COMPARE(false, T, 0, device, host)
#define NEAR(T, ulps, device, host) COMPARE(false, T, ulps, device, T(host))

// One instruction, for those that the compiler makes only now and then. %0 starts as c.
#define VALU(R, text)                                                               \
  ({                                                                                \
    R out = from_bits<R>(bits(c));                                                  \
    asm("s_nop 1\n" text "\ns_nop 1" : "+v"(out) : "v"(a), "v"(b), "v"(c) : "vcc"); \
    out;                                                                            \
  })

template <typename T>
__host__ __device__ T lesser(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
__host__ __device__ T greater(T a, T b) {
  return a < b ? b : a;
}
template <typename T>
__host__ __device__ T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}
