// Runs the matrix instructions of `matrix_cases.h`, which the test writes, on the bytes that it is
// given. The other scenarios are for the checks.
#include "scenarios.h"

struct Lane {
  int a[8], b[8], c[32], scales[2];
};

// Becomes whatever type a builtin wants, in accumulator registers or in ordinary ones.
template <bool accumulates>
struct Bytes {
  template <typename T>
  __device__ operator T() const {
    T value;
    __builtin_memcpy(&value, words, sizeof value);
    if constexpr (accumulates) asm volatile("" : "+a"(value));
    return value;
  }
  const int* words;
};

using Four = float __attribute__((ext_vector_type(4)));

// Runs `setup` and then an instruction whose factors are one register each.
#define AFTER(setup, name)                                              \
  [&] {                                                                 \
    Four sums = c;                                                      \
    asm volatile(setup "\n" name " %0, %1, %2, %0\n s_mov_b64 exec, -1" \
                 : "+v"(sums)                                           \
                 : "v"(lane.a[0]), "v"(lane.b[0]));                     \
    return sums;                                                        \
  }()

// The result replaces C. With many threads, a kernel has no room for accumulator registers.
template <bool accumulates>
__global__ void __launch_bounds__(accumulates ? 64 : 1024) run_case(int number, Lane* lanes) {
  Lane& lane = lanes[threadIdx.x];
  const Bytes<accumulates> a{lane.a}, b{lane.b}, c{lane.c};
#define MATRIX_CASE(own, ...)                 \
  if constexpr (own % 2 == accumulates) {     \
    if (number == own) {                      \
      const auto d = __VA_ARGS__;             \
      __builtin_memcpy(lane.c, &d, sizeof d); \
    }                                         \
  }
#include "matrix_cases.h"
}

SCENARIO(cases) {
  Lane lanes[64], *copy = on_device<Lane>(64);
  for (int number; std::fread(&number, sizeof number, 1, stdin);) {
    EXPECT(std::fread(lanes, sizeof lanes, 1, stdin));
    OK(hipMemcpy(copy, lanes, sizeof lanes, hipMemcpyHostToDevice));
    (number % 2 ? run_case<true> : run_case<false>)<<<1, 64>>>(number, copy);
    std::fwrite(on_host(copy, 64).data(), sizeof lanes, 1, stdout);
  }
}

using Halves = _Float16 __attribute__((ext_vector_type(4)));
using Sums = int __attribute__((ext_vector_type(4)));

// Tiles of 16 x 16, of which `a` and `b` have K along their rows.
template <typename T>
struct Tiles {
  T a[16][16], b[16][16];
  float c[16][16];
};

// The factors go through `prepare`. Each element of D decides an address, if it is in `rows` and
// `columns`.
template <typename T, typename Prepare>
__global__ void use_corner(const Tiles<T>* tiles, int rows, int columns, int* out,
                           Prepare prepare) {
  const int i = threadIdx.x % 16, first = threadIdx.x / 16 * 4;
  T a[4], b[4];
  Four sums;
  for (int k = 0; k < 4; ++k) {
    a[k] = prepare(tiles->a[i][first + k]);
    b[k] = tiles->b[i][first + k];
    sums[k] = tiles->c[first + k][i];
  }
  if constexpr (sizeof(T) == 2) {
    sums = __builtin_amdgcn_mfma_f32_16x16x16f16(__builtin_bit_cast(Halves, a),
                                                 __builtin_bit_cast(Halves, b), sums, 0, 0, 0);
  } else {
#if !defined(__gfx90a__)
    const long wide_a = __builtin_bit_cast(unsigned, a), wide_b = __builtin_bit_cast(unsigned, b);
    const Sums counts = __builtin_amdgcn_mfma_i32_16x16x32_i8(wide_a, wide_b, Sums{}, 0, 0, 0);
    sums += __builtin_convertvector(counts, Four);
#endif
  }
  for (int k = 0; k < 4; ++k) {
    if (first + k < rows && i < columns) atomicAdd(out + (sums[k] > 3), 1);
  }
}

struct Unchanged {
  __device__ auto operator()(auto value) const { return value; }
};

struct Clamped {
  __device__ _Float16 operator()(_Float16 value) const { return fminf(value, 1); }
};

// Only these corners of the tiles are written. The factors hold ones, and B has zeros from
// `b_depth` on.
struct Corners {
  int a_rows = 16, a_depth = 16, b_rows = 16, b_depth = 16, c_rows = 16;
  int used_rows = 16, used_columns = 16;
};

template <typename T = _Float16, typename Prepare = Unchanged>
void multiply(Corners corners) {
  Tiles<T>* tiles = on_device<Tiles<T>>(1);
  const std::vector<T> ones(16, 1);
  const auto write = [&](T* row, int count) {
    OK(hipMemcpy(row, ones.data(), count * sizeof(T), hipMemcpyHostToDevice));
  };
  OK(hipMemset(tiles->b, 0, corners.b_rows * sizeof tiles->b[0]));
  OK(hipMemset(tiles->c, 0, corners.c_rows * sizeof tiles->c[0]));
  for (int row = 0; row < corners.a_rows; ++row) write(tiles->a[row], corners.a_depth);
  for (int row = 0; row < corners.b_rows; ++row) write(tiles->b[row], corners.b_depth);
  use_corner<<<1, 64>>>(tiles, corners.used_rows, corners.used_columns, zeroed(2), Prepare{});
}

SCENARIO(padding_is_dropped) {
  multiply({.a_rows = 5, .b_rows = 9, .c_rows = 5, .used_rows = 5, .used_columns = 9});
}
SCENARIO(row_of_padding) { multiply({.a_rows = 5, .used_rows = 6}); }
SCENARIO(column_of_padding) { multiply({.b_rows = 9, .used_columns = 10}); }
SCENARIO(unwritten_c) { multiply({.c_rows = 15}); }
SCENARIO(floats_times_zero) { multiply({.a_depth = 15, .b_depth = 15}); }
SCENARIO(clamped_floats_times_zero) { multiply<_Float16, Clamped>({.a_depth = 8, .b_depth = 8}); }
SCENARIO(clamped_floats_times_one) { multiply<_Float16, Clamped>({.a_depth = 8, .b_depth = 9}); }
SCENARIO(integers_times_zero) { multiply<char>({.a_depth = 7, .b_depth = 7}); }
SCENARIO(integers_times_one) { multiply<char>({.a_depth = 7, .b_depth = 8}); }

// The last lane has a scale of the last row.
__global__ void scale_rows(const int* scales, int rows, int* out) {
#if defined(__gfx950__)
  using Factor = int __attribute__((ext_vector_type(8)));
  const Four sums = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
      Factor{}, Factor{}, Four{}, 0, 0, 0, scales[threadIdx.x], 0, scales[0]);
  for (int k = 0; k < 4; ++k) {
    if (threadIdx.x / 16 * 4 + k < rows) atomicAdd(out + (sums[k] > 3), 1);
  }
#endif
}

void scale_without_the_last(int used_rows) {
  int* scales = on_device(64);
  OK(hipMemset(scales, 127, 63 * sizeof(int)));
  scale_rows<<<1, 64>>>(scales, used_rows, zeroed(2));
}

SCENARIO(scales_of_padding) { scale_without_the_last(15); }
SCENARIO(unwritten_scale) { scale_without_the_last(16); }

// The sums grow in each turn. They end the loop only if it has a limit.
template <bool has_limit>
__global__ void multiply_until(volatile int* flag, double limit, double* out) {
  double sums = 0;
  while (has_limit ? sums < limit : !*flag) {
    sums = __builtin_amdgcn_mfma_f64_4x4x4f64(1, 1, sums, 0, 0, 0);
  }
  out[threadIdx.x] = sums;
}

SCENARIO(multiplies_while_it_waits) {
  multiply_until<false><<<1, 64>>>(zeroed(1), 0, on_device<double>(64));
}
SCENARIO(multiplies_up_to_a_limit) {
  multiply_until<true><<<1, 64>>>(zeroed(1), 1e15, on_device<double>(64));
}

template <bool waits>
__global__ void load_and_multiply(const float* in, Four* out) {
  float a;
  asm volatile("global_load_dword %0, %1, off" : "=v"(a) : "v"(in + threadIdx.x));
  if (waits) asm volatile("s_waitcnt vmcnt(0)" : "+v"(a));
  out[threadIdx.x] = __builtin_amdgcn_mfma_f32_4x4x1f32(a, 1, Four{}, 0, 0, 0);
}

SCENARIO(waits) { load_and_multiply<true><<<1, 64>>>(zeroed<float>(64), on_device<Four>(64)); }
SCENARIO(does_not_wait) {
  load_and_multiply<false><<<1, 64>>>(zeroed<float>(64), on_device<Four>(64));
}

int main(int, char** words) { scenarios.at(words[1])(); }
