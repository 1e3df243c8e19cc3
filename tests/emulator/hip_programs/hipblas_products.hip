// Each of hipBLAS's products against plain loops, and the mistakes that can be made in a call.
#include <hip/hip_bfloat16.h>
#include <hipblas/hipblas.h>

#include <complex>

#include "scenarios.h"

using Number = std::complex<double>;
constexpr auto N = HIPBLAS_OP_N, T = HIPBLAS_OP_T, C = HIPBLAS_OP_C;
constexpr auto kAlgorithm = HIPBLAS_GEMM_DEFAULT;
constexpr int kBatches = 3;
constexpr float kOne = 1, kZero = 0;

// The types' names differ in hipBLAS 2 without HIPBLAS_V2.
#if hipblasVersionMajor < 3 && !defined(HIPBLAS_V2)
#define TYPE(now, before) HIPBLAS_##before
#define COMPUTE(now, before) HIPBLAS_##before
#else
#define TYPE(now, before) HIP_##now
#define COMPUTE(now, before) HIPBLAS_COMPUTE_##now
#endif
constexpr auto kFloat = TYPE(R_32F, R_32F), kHalf = TYPE(R_16F, R_16F);
constexpr auto kBfloat = TYPE(R_16BF, R_16B), kInt8 = TYPE(R_8I, R_8I);
constexpr auto kInFloat = COMPUTE(32F, R_32F);

hipblasHandle_t new_handle() {
  hipblasHandle_t made;
  EXPECT(!hipblasCreate(&made));
  return made;
}
const hipblasHandle_t handle = new_handle();

// Becomes whichever pointer the header asks for.
struct Pointer {
  const void* address;
  template <typename To>
  operator To*() const {
    return (To*)address;
  }
};

template <typename Element>
Element element(Number value) {
  if constexpr (requires(Element each) { each.imag(); }) {
    return Element(value);
  } else {
    return Element(float(value.real()));
  }
}

template <typename Element>
Number number(Element value) {
  if constexpr (requires { value.imag(); }) {
    return value;
  } else {
    return double(float(value));
  }
}

// A batch of matrices of small integers, whose sums are exact in any order.
template <typename Element>
struct Batch {
  Batch(int rows, int columns, int spare_rows)
      : leading(rows + spare_rows), step(leading * columns + 1), values(step * kBatches) {
    for (Element& value : values) value = element<Element>(Number(rand() % 5 - 2, rand() % 3 - 1));
    data.address = upload(values);
    const auto* first = static_cast<const Element*>(data.address);
    list.address = upload(std::vector{first, first + step, first + 2 * step});
  }

  template <typename Item>
  static Item* upload(const std::vector<Item>& items) {
    Item* copy = on_device<Item>(items.size());
    OK(hipMemcpy(copy, items.data(), items.size() * sizeof(Item), hipMemcpyHostToDevice));
    return copy;
  }

  Element& at(int batch, int row, int column) {
    return values[batch * step + column * leading + row];
  }

  Number after(hipblasOperation_t operation, int batch, int row, int column) {
    const Number value = number(operation == N ? at(batch, row, column) : at(batch, column, row));
    return operation == C ? std::conj(value) : value;
  }

  // Its padding too.
  void expect_on_device() const {
    const auto found = on_host(static_cast<const Element*>(data.address), values.size());
    for (size_t i = 0; i < values.size(); ++i) EXPECT(number(found[i]) == number(values[i]));
  }

  int leading, step;
  std::vector<Element> values;
  Pointer data, list;
};

template <typename Factor, typename Result = Factor, typename Scalar = Result>
struct Gemm {
  static constexpr int m = 19, n = 6, k = 7;

  Gemm(hipblasOperation_t op_a, hipblasOperation_t op_b)
      : op_a(op_a),
        op_b(op_b),
        a(op_a == N ? m : k, op_a == N ? k : m, 2),
        b(op_b == N ? k : n, op_b == N ? n : k, 1),
        c(m, n, 3) {}

  void expect(hipblasStatus_t status, int batches) {
    EXPECT(status == HIPBLAS_STATUS_SUCCESS);
    for (int batch = 0; batch < batches; ++batch) {
      for (int place = 0; place < m * n; ++place) {
        const int row = place % m, column = place / m;
        Number sum = 0;
        for (int term = 0; term < k; ++term) {
          sum += a.after(op_a, batch, row, term) * b.after(op_b, batch, term, column);
        }
        Result& result = c.at(batch, row, column);
        result = element<Result>(number(scalars[0]) * sum + number(scalars[1]) * number(result));
      }
    }
    c.expect_on_device();
  }

  hipblasOperation_t op_a, op_b;
  Batch<Factor> a, b;
  Batch<Result> c;
  Scalar scalars[2] = {element<Scalar>({2, 1}), element<Scalar>({-1, 0})};
  Pointer alpha{scalars}, beta{scalars + 1};
};

#define START handle, g.op_a, g.op_b, g.m, g.n, g.k, g.alpha
#define FOR_EACH_GEMM(...)      \
  for (auto op_a : {N, T, C})   \
    for (auto op_b : {N, T, C}) \
      if (Gemm<__VA_ARGS__> g(op_a, op_b); true)

#define CHECK_GEMM(name, suffix, Element)                                                          \
  FOR_EACH_GEMM(Element) {                                                                         \
    auto &a = g.a, &b = g.b, &c = g.c;                                                             \
    g.expect(name##suffix(START, a.data, a.leading, b.data, b.leading, g.beta, c.data, c.leading), \
             1);                                                                                   \
    g.expect(name##Batched##suffix(START, a.list, a.leading, b.list, b.leading, g.beta, c.list,    \
                                   c.leading, kBatches),                                           \
             kBatches);                                                                            \
    g.expect(name##StridedBatched##suffix(START, a.data, a.leading, a.step, b.data, b.leading,     \
                                          b.step, g.beta, c.data, c.leading, c.step, kBatches),    \
             kBatches);                                                                            \
  }

#define CHECK_EX(suffix, ...)                                                                    \
  g.expect(hipblasGemm##suffix(START, a.data, factors, a.leading, b.data, factors, b.leading,    \
                               g.beta, c.data, result, c.leading, __VA_ARGS__),                  \
           1);                                                                                   \
  g.expect(                                                                                      \
      hipblasGemmBatched##suffix(START, a.list, factors, a.leading, b.list, factors, b.leading,  \
                                 g.beta, c.list, result, c.leading, kBatches, __VA_ARGS__),      \
      kBatches);                                                                                 \
  g.expect(hipblasGemmStridedBatched##suffix(START, a.data, factors, a.leading, a.step, b.data,  \
                                             factors, b.leading, b.step, g.beta, c.data, result, \
                                             c.leading, c.step, kBatches, __VA_ARGS__),          \
           kBatches);

template <typename... Elements>
void check_ex(auto factors, auto result, auto compute) {
  FOR_EACH_GEMM(Elements...) {
    auto &a = g.a, &b = g.b;
    auto& c = g.c;
    CHECK_EX(Ex, compute, kAlgorithm)
    CHECK_EX(Ex_64, compute, kAlgorithm)
    CHECK_EX(ExWithFlags, compute, kAlgorithm, HIPBLAS_GEMM_FLAGS_NONE)
    CHECK_EX(ExWithFlags_64, compute, kAlgorithm, HIPBLAS_GEMM_FLAGS_FP16_ALT_IMPL)
  }
}

// A vector is a row of a batch, whose leading dimension is its increment.
template <typename Element>
struct Gemv {
  static constexpr int m = 5, n = 18;

  Gemv(hipblasOperation_t op, int sign)
      : op(op),
        sign(sign),
        rows(op == N ? m : n),
        terms(op == N ? n : m),
        a(m, n, 1),
        x(1, terms, 1),
        y(1, rows, 2) {}

  void expect(hipblasStatus_t status, int batches) {
    EXPECT(status == HIPBLAS_STATUS_SUCCESS);
    const auto place = [&](int index, int count) { return sign > 0 ? index : count - 1 - index; };
    for (int batch = 0; batch < batches; ++batch) {
      for (int row = 0; row < rows; ++row) {
        Number sum = 0;
        for (int term = 0; term < terms; ++term) {
          sum += a.after(op, batch, row, term) * x.after(N, batch, 0, place(term, terms));
        }
        Element& result = y.at(batch, 0, place(row, rows));
        result = element<Element>(number(factor) * (sum + number(result)));
      }
    }
    y.expect_on_device();
  }

  hipblasOperation_t op;
  int sign, rows, terms;
  Batch<Element> a, x, y;
  Element factor = element<Element>({2, -1});
};

#define CHECK_GEMV(name, suffix, Element)                                                          \
  for (auto op : {N, T, C}) {                                                                      \
    for (int sign : {1, -1}) {                                                                     \
      Gemv<Element> g(op, sign);                                                                   \
      auto &a = g.a, &x = g.x, &y = g.y;                                                           \
      const Pointer factor{&g.factor};                                                             \
      const int incx = sign * x.leading, incy = sign * y.leading;                                  \
      g.expect(name##suffix(handle, op, g.m, g.n, factor, a.data, a.leading, x.data, incx, factor, \
                            y.data, incy),                                                         \
               1);                                                                                 \
      g.expect(name##Batched##suffix(handle, op, g.m, g.n, factor, a.list, a.leading, x.list,      \
                                     incx, factor, y.list, incy, kBatches),                        \
               kBatches);                                                                          \
      g.expect(name##StridedBatched##suffix(handle, op, g.m, g.n, factor, a.data, a.leading,       \
                                            a.step, x.data, incx, x.step, factor, y.data, incy,    \
                                            y.step, kBatches),                                     \
               kBatches);                                                                          \
    }                                                                                              \
  }

#define CHECK_BOTH(letter, Element)               \
  CHECK_GEMM(hipblas##letter##gemm, , Element)    \
  CHECK_GEMM(hipblas##letter##gemm, _64, Element) \
  CHECK_GEMV(hipblas##letter##gemv, , Element)    \
  CHECK_GEMV(hipblas##letter##gemv, _64, Element)

SCENARIO(every_product) {
  CHECK_GEMM(hipblasHgemm, , _Float16)
  CHECK_GEMM(hipblasHgemm, _64, _Float16)
  CHECK_BOTH(S, float)
  CHECK_BOTH(D, double)
  CHECK_BOTH(C, std::complex<float>)
  CHECK_BOTH(Z, Number)
  check_ex<_Float16>(kHalf, kHalf, COMPUTE(16F, R_16F));
  check_ex<_Float16, _Float16, float>(kHalf, kHalf, kInFloat);
  check_ex<_Float16, float>(kHalf, kFloat, kInFloat);
  check_ex<hip_bfloat16, hip_bfloat16, float>(kBfloat, kBfloat, kInFloat);
  check_ex<hip_bfloat16, float>(kBfloat, kFloat, kInFloat);
  check_ex<float>(kFloat, kFloat, kInFloat);
  check_ex<double>(TYPE(R_64F, R_64F), TYPE(R_64F, R_64F), COMPUTE(64F, R_64F));
  check_ex<int8_t, int32_t>(kInt8, TYPE(R_32I, R_32I), COMPUTE(32I, R_32I));
  check_ex<std::complex<float>>(TYPE(C_32F, C_32F), TYPE(C_32F, C_32F), COMPUTE(32F, C_32F));
  check_ex<Number>(TYPE(C_64F, C_64F), TYPE(C_64F, C_64F), COMPUTE(64F, C_64F));
}

// A product of 2 x 2 matrices, for a scenario to change.
struct Square {
  hipblasHandle_t library = handle;
  hipblasOperation_t op = N;
  int m = 2, k = 2, lda = 2;
  const float *alpha = &kOne, *beta = &kZero;
  float *a = zeroed<float>(4), *b = zeroed<float>(4), *c = on_device<float>(4);

  hipblasStatus_t plain() const {
    return hipblasSgemm(library, op, N, m, 2, k, alpha, a, lda, b, 2, beta, c, 2);  // the call
  }
  hipblasStatus_t ex(auto factors, auto result, auto compute, int algorithm = kAlgorithm) const {
    return hipblasGemmEx(library, op, N, m, 2, k, alpha, a, factors, lda, b, factors, 2, beta, c,
                         result, 2, compute, hipblasGemmAlgo_t(algorithm));
  }
  hipblasStatus_t strided(int64_t a_step, int64_t c_step) const {
    return hipblasSgemmStridedBatched(library, op, N, m, 2, k, alpha, a, lda, a_step, b, 2, 0, beta,
                                      c, 2, c_step, 2);
  }
};

hipStream_t side_stream() {
  hipStream_t side;
  OK(hipStreamCreateWithFlags(&side, hipStreamNonBlocking));
  return side;
}

void show(hipblasStatus_t status) { std::puts(hipblasStatusToString(status)); }

SCENARIO(sound_edges) {
  EXPECT(!Square{.m = 0, .alpha = nullptr, .a = nullptr, .c = nullptr}.plain());
  EXPECT(!Square{.alpha = &kZero, .beta = &kOne, .c = nullptr}.plain());
  for (const Square& each : {Square{.k = 0, .alpha = nullptr, .a = nullptr},
                             Square{.alpha = &kZero, .a = on_device<float>(1)}, Square{}}) {
    EXPECT(!each.plain() && on_host(each.c, 4) == std::vector<float>(4));
  }
  const Square apart{.c = on_device<float>(8)};
  EXPECT(!apart.strided(zeroed<float>(4) - apart.a, 4));
  // A row that nobody wrote spoils only its own results.
  const Square padded{.a = on_device<float>(4)};
  OK(hipMemset2D(padded.a, 8, 0, 4, 2));
  EXPECT(!padded.plain() && on_host(padded.c + 2, 1)[0] == 0);
}

SCENARIO(modes) {
  hipblasPointerMode_t pointers;
  hipblasAtomicsMode_t atomics;
  hipblasMath_t math;
  hipStream_t stream, side = side_stream();
  Gemm<float> g(N, T);
  g.alpha.address = g.a.upload(std::vector{g.scalars[0]});
  g.beta.address = g.a.upload(std::vector{g.scalars[1]});
  OK(hipDeviceSynchronize());
  EXPECT(!hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE));
  EXPECT(!hipblasSetAtomicsMode(handle, HIPBLAS_ATOMICS_ALLOWED));
  EXPECT(!hipblasSetMathMode(handle, HIPBLAS_XF32_XDL_MATH) && !hipblasSetStream(handle, side));
  EXPECT(!hipblasGetPointerMode(handle, &pointers) && pointers == HIPBLAS_POINTER_MODE_DEVICE);
  EXPECT(!hipblasGetAtomicsMode(handle, &atomics) && atomics == HIPBLAS_ATOMICS_ALLOWED);
  EXPECT(!hipblasGetMathMode(handle, &math) && math == HIPBLAS_XF32_XDL_MATH);
  EXPECT(!hipblasGetStream(handle, &stream) && stream == side);
  const auto status = hipblasSgemm(START, g.a.data, g.a.leading, g.b.data, g.b.leading, g.beta,
                                   g.c.data, g.c.leading);
  OK(hipStreamSynchronize(side));
  g.expect(status, 1);
}

SCENARIO(null_handle) { show(Square{.library = nullptr}.plain()); }
SCENARIO(unknown_operation) { show(Square{.op = hipblasOperation_t(1)}.plain()); }
SCENARIO(negative_size) { show(Square{.k = -1}.plain()); }
SCENARIO(short_leading_dimension) { show(Square{.op = T, .m = 1, .lda = 1}.plain()); }
SCENARIO(null_factor) { show(Square{.b = nullptr}.plain()); }
SCENARIO(null_beta) { show(Square{.beta = nullptr}.plain()); }
SCENARIO(int8_to_float) { show(Square{}.ex(kInt8, kFloat, kInFloat)); }
SCENARIO(chosen_algorithm) { show(Square{}.ex(kFloat, kFloat, kInFloat, 99)); }
SCENARIO(misaligned) {
  show(Square{.a = (float*)(zeroed<char>(20) + 2)}.ex(kFloat, kFloat, kInFloat));
}
SCENARIO(tensor_op_math) { show(hipblasSetMathMode(handle, HIPBLAS_TENSOR_OP_MATH)); }
SCENARIO(one_result_for_two_batches) { show(Square{}.strided(0, 0)); }
SCENARIO(short_result) { show(Square{.c = on_device<float>(3)}.plain()); }
SCENARIO(long_stride) { show(Square{.c = on_device<float>(8)}.strided(1, 4)); }
SCENARIO(other_function) { show(hipblasSscal(handle, 4, &kOne, zeroed<float>(4), 1)); }

SCENARIO(destroyed_stream) {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  EXPECT(!hipblasSetStream(handle, stream));
  OK(hipStreamDestroy(stream));
  show(Square{}.plain());
}

// With columns 4 apart, a stride of 2 lays the batches between each other, and one of 3 does not.
SCENARIO(results_overlap) {
  float *a = zeroed<float>(4), *c = zeroed<float>(16);
  const auto with_stride = [&](int stride) {
    return hipblasSgemmStridedBatched(handle, N, N, 2, 2, 2, &kOne, a, 2, 0, a, 2, 0, &kZero, c, 4,
                                      stride, 2);
  };
  EXPECT(!with_stride(2) && !with_stride(6));
  show(with_stride(3));
}

SCENARIO(destroyed_handle) {
  EXPECT(!hipblasDestroy(handle));
  show(Square{}.plain());
}

hipblasStatus_t listed(Pointer list) {
  return hipblasSgemmBatched(handle, N, N, 2, 2, 2, &kOne, list, 2, list, 2, &kZero, list, 2, 2);
}

SCENARIO(list_on_the_host) {
  float* list[] = {zeroed<float>(4), zeroed<float>(4)};
  show(listed({list}));
}

SCENARIO(short_matrix_in_a_list) {
  show(listed({Batch<float>::upload(std::vector{zeroed<float>(4), zeroed<float>(3)})}));
}

SCENARIO(host_scalar_for_a_kernel) {
  const Square s;
  EXPECT(!hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE));
  show(hipblasSgemv(handle, N, 2, 2, &kOne, s.a, 2, s.b, 1, &kZero, s.c, 1));
}

SCENARIO(result_read_on_another_stream) {
  const Square s;
  OK(hipDeviceSynchronize());
  EXPECT(!hipblasSetStream(handle, side_stream()));
  show(s.plain());
  on_host(s.c, 4);
}

SCENARIO(unwritten_c) {
  const Square s{.beta = &kOne};
  show(s.plain());
  on_host(s.c, 4);
}

SCENARIO(unwritten_factor) {
  const Square s{.b = on_device<float>(4)};
  show(s.plain());
  on_host(s.c, 4);
}

#if hipblasVersionMajor >= 3
SCENARIO(tf32) { show(Square{}.ex(kFloat, kFloat, HIPBLAS_COMPUTE_32F_FAST_TF32)); }

SCENARIO(freed_workspace) {
  char* workspace = on_device<char>(64);
  EXPECT(!hipblasSetWorkspace(handle, workspace, 64) && !Square{}.plain());
  const Square s;
  OK(hipFree(workspace));
  show(s.plain());
}
#endif

int main(int, char** words) { scenarios.at(words[1])(); }
