#include "blas/hipblas/precisions.h"

namespace emulator::blas::hipblas {
namespace {

using enum Type;

// cuBLAS takes many more, such as the PEDANTIC and FAST compute types.
constexpr std::pair<Precision, hipblasComputeType_t> kPrecisions[] = {
    {{f16, f16, f16}, HIPBLAS_COMPUTE_16F},  {{f16, f16, f32}, HIPBLAS_COMPUTE_32F},
    {{f16, f32, f32}, HIPBLAS_COMPUTE_32F},  {{bf16, bf16, f32}, HIPBLAS_COMPUTE_32F},
    {{bf16, f32, f32}, HIPBLAS_COMPUTE_32F}, {{f32, f32, f32}, HIPBLAS_COMPUTE_32F},
    {{f64, f64, f64}, HIPBLAS_COMPUTE_64F},  {{i8, i32, i32}, HIPBLAS_COMPUTE_32I},
    {{c32, c32, c32}, HIPBLAS_COMPUTE_32F},  {{c64, c64, c64}, HIPBLAS_COMPUTE_64F},
};

struct TypeName {
  Type type;
  int old_number;
  const char* name;
};

constexpr TypeName kTypeNames[] = {
    {f16, 150, "R_16F"}, {f32, 151, "R_32F"}, {f64, 152, "R_64F"}, {c32, 154, "C_32F"},
    {c64, 155, "C_64F"}, {i8, 160, "R_8I"},   {i32, 162, "R_32I"}, {bf16, 168, "R_16BF"},
};

// In the order of their numbers.
constexpr const char* kComputeNames[] = {
    "16F", "16F_PEDANTIC", "32F", "32F_PEDANTIC", "32F_FAST_16F", "32F_FAST_16BF", "32F_FAST_TF32",
    "64F", "64F_PEDANTIC", "32I", "32I_PEDANTIC"};

constexpr int kDefaultAlgorithm = 160;
constexpr int kFlags[] = {0, 2, 4, 8, 16};

bool is_old_type(int number) {
  return (150 <= number && number <= 155) || (160 <= number && number <= 169);
}

// Null for a type that no product takes.
const TypeName* find_type(int number, bool is_old) {
  for (const TypeName& each : kTypeNames) {
    if (number == (is_old ? each.old_number : int(each.type))) return &each;
  }
  return nullptr;
}

std::string describe(const ExArguments& given) {
  const auto type = [&](int number) {
    const TypeName* found = find_type(number, given.has_old_types);
    return found ? found->name : "type " + std::to_string(number);
  };
  const unsigned compute = given.compute_type;
  return "A in " + type(given.a_type) + ", B in " + type(given.b_type) + " and C in " +
         type(given.c_type) + " with the compute type " +
         (given.has_old_types                  ? type(compute)
          : compute < std::size(kComputeNames) ? kComputeNames[compute]
                                               : std::to_string(compute));
}

}  // namespace

Precision precision_of(const ExArguments& given) {
  if (given.has_old_types) {
    for (const int type : {given.a_type, given.b_type, given.c_type, given.compute_type}) {
      require(is_old_type(type), "the unknown type " + std::to_string(type),
              HIPBLAS_STATUS_INVALID_ENUM);
    }
  }
  const auto is = [&](int number, Type type) {
    const TypeName* found = find_type(number, given.has_old_types);
    return found && found->type == type;
  };
  for (const auto& [precision, compute_type] : kPrecisions) {
    const bool computes_so = given.has_old_types ? is(given.compute_type, precision.scalars)
                                                 : given.compute_type == compute_type;
    if (computes_so && is(given.a_type, precision.factors) && is(given.b_type, precision.factors) &&
        is(given.c_type, precision.result)) {
      require(given.algorithm == kDefaultAlgorithm, "an algorithm other than HIPBLAS_GEMM_DEFAULT",
              HIPBLAS_STATUS_INVALID_ENUM);
      require(std::ranges::count(kFlags, given.flags), "more than one flag, or an unknown one",
              HIPBLAS_STATUS_INVALID_ENUM);
      return precision;
    }
  }
  throw Failure{HIPBLAS_STATUS_NOT_SUPPORTED, describe(given) + ", which hipBLAS does not combine"};
}

}  // namespace emulator::blas::hipblas
