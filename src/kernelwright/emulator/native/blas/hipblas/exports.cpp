// The names of hipBLAS's products. Each comes plain, Batched and StridedBatched, and with sizes of
// 32 bits or, as _64, of 64. Before hipBLAS 3, HIPBLAS_V2 renames some of them to _v2.
#include "blas/hipblas/products.h"

namespace emulator::blas::hipblas {

using Pointer = const void*;

#define GEMM_PARAMETERS(Int) void *handle, int op_a, int op_b, Int m, Int n, Int k, Pointer alpha
#define GEMM_ARGUMENTS __func__, handle, op_a, op_b, m, n, k, alpha, beta

#define GEMM(name, suffix, Int, type)                                                           \
  hipblasStatus_t name##suffix(GEMM_PARAMETERS(Int), Pointer a, Int lda, Pointer b, Int ldb,    \
                               Pointer beta, Pointer c, Int ldc) {                              \
    return gemm({GEMM_ARGUMENTS, {a, lda}, {b, ldb}, {c, ldc}}, type);                          \
  }                                                                                             \
  hipblasStatus_t name##Batched##suffix(GEMM_PARAMETERS(Int), Pointer a, Int lda, Pointer b,    \
                                        Int ldb, Pointer beta, Pointer c, Int ldc, Int count) { \
    return gemm({GEMM_ARGUMENTS, {a, lda}, {b, ldb}, {c, ldc}, count, true}, type);             \
  }                                                                                             \
  hipblasStatus_t name##StridedBatched##suffix(                                                 \
      GEMM_PARAMETERS(Int), Pointer a, Int lda, int64_t a_step, Pointer b, Int ldb,             \
      int64_t b_step, Pointer beta, Pointer c, Int ldc, int64_t c_step, Int count) {            \
    return gemm({GEMM_ARGUMENTS, {a, lda, a_step}, {b, ldb, b_step}, {c, ldc, c_step}, count},  \
                type);                                                                          \
  }

// The optional last argument is the name of a parameter for flags.
#define EX_PARAMETERS(...) int compute_type, int algorithm __VA_OPT__(, int __VA_ARGS__)
#define EX_ARGUMENTS(is_old, ...) \
  {is_old, a_type, b_type, c_type, compute_type, algorithm, __VA_ARGS__}

#define GEMM_EX(suffix, Int, is_old, ...)                                                          \
  hipblasStatus_t hipblasGemm##suffix(GEMM_PARAMETERS(Int), Pointer a, int a_type, Int lda,        \
                                      Pointer b, int b_type, Int ldb, Pointer beta, Pointer c,     \
                                      int c_type, Int ldc, EX_PARAMETERS(__VA_ARGS__)) {           \
    return gemm_ex({GEMM_ARGUMENTS, {a, lda}, {b, ldb}, {c, ldc}},                                 \
                   EX_ARGUMENTS(is_old, __VA_ARGS__));                                             \
  }                                                                                                \
  hipblasStatus_t hipblasGemmBatched##suffix(                                                      \
      GEMM_PARAMETERS(Int), Pointer a, int a_type, Int lda, Pointer b, int b_type, Int ldb,        \
      Pointer beta, Pointer c, int c_type, Int ldc, Int count, EX_PARAMETERS(__VA_ARGS__)) {       \
    return gemm_ex({GEMM_ARGUMENTS, {a, lda}, {b, ldb}, {c, ldc}, count, true},                    \
                   EX_ARGUMENTS(is_old, __VA_ARGS__));                                             \
  }                                                                                                \
  hipblasStatus_t hipblasGemmStridedBatched##suffix(                                               \
      GEMM_PARAMETERS(Int), Pointer a, int a_type, Int lda, int64_t a_step, Pointer b, int b_type, \
      Int ldb, int64_t b_step, Pointer beta, Pointer c, int c_type, Int ldc, int64_t c_step,       \
      Int count, EX_PARAMETERS(__VA_ARGS__)) {                                                     \
    return gemm_ex({GEMM_ARGUMENTS, {a, lda, a_step}, {b, ldb, b_step}, {c, ldc, c_step}, count},  \
                   EX_ARGUMENTS(is_old, __VA_ARGS__));                                             \
  }

#define GEMV_PARAMETERS(Int) void *handle, int op_a, Int m, Int n, Pointer alpha
#define GEMV_ARGUMENTS __func__, handle, op_a, HIPBLAS_OP_N, m, n, 0, alpha, beta

#define GEMV(name, suffix, Int, type)                                                             \
  hipblasStatus_t name##suffix(GEMV_PARAMETERS(Int), Pointer a, Int lda, Pointer x, Int incx,     \
                               Pointer beta, Pointer y, Int incy) {                               \
    return gemv({GEMV_ARGUMENTS, {a, lda}, {x, incx}, {y, incy}}, type);                          \
  }                                                                                               \
  hipblasStatus_t name##Batched##suffix(GEMV_PARAMETERS(Int), Pointer a, Int lda, Pointer x,      \
                                        Int incx, Pointer beta, Pointer y, Int incy, Int count) { \
    return gemv({GEMV_ARGUMENTS, {a, lda}, {x, incx}, {y, incy}, count, true}, type);             \
  }                                                                                               \
  hipblasStatus_t name##StridedBatched##suffix(                                                   \
      GEMV_PARAMETERS(Int), Pointer a, Int lda, int64_t a_step, Pointer x, Int incx,              \
      int64_t x_step, Pointer beta, Pointer y, Int incy, int64_t y_step, Int count) {             \
    return gemv({GEMV_ARGUMENTS, {a, lda, a_step}, {x, incx, x_step}, {y, incy, y_step}, count},  \
                type);                                                                            \
  }

#define IN_BOTH_WIDTHS(DEFINE, name, suffix, type) \
  DEFINE(name, suffix, int32_t, type) DEFINE(name, suffix##_64, int64_t, type)

#define GEMM_AND_GEMV(letter, suffix, type)                 \
  IN_BOTH_WIDTHS(GEMM, hipblas##letter##gemm, suffix, type) \
  IN_BOTH_WIDTHS(GEMV, hipblas##letter##gemv, suffix, type)

#define EVERY_GEMM_EX(suffix, is_old)                  \
  GEMM_EX(Ex##suffix, int32_t, is_old)                 \
  GEMM_EX(Ex##suffix##_64, int64_t, is_old)            \
  GEMM_EX(ExWithFlags##suffix, int32_t, is_old, flags) \
  GEMM_EX(ExWithFlags##suffix##_64, int64_t, is_old, flags)

extern "C" {

IN_BOTH_WIDTHS(GEMM, hipblasHgemm, , Type::f16)
GEMM_AND_GEMV(S, , Type::f32)
GEMM_AND_GEMV(D, , Type::f64)
GEMM_AND_GEMV(C, , Type::c32)
GEMM_AND_GEMV(Z, , Type::c64)
EVERY_GEMM_EX(, hipblasVersionMajor < 3)

#if hipblasVersionMajor < 3
GEMM_AND_GEMV(C, _v2, Type::c32)
GEMM_AND_GEMV(Z, _v2, Type::c64)
EVERY_GEMM_EX(_v2, false)
#endif

}  // extern "C"
}  // namespace emulator::blas::hipblas
