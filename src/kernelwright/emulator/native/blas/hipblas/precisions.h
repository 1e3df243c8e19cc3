// The combinations of types that hipBLAS's products take.
#pragma once

#include "blas/hipblas/handle.h"

namespace emulator::blas::hipblas {

struct Precision {
  // Of A and B, of C, and of alpha and beta.
  Type factors, result, scalars;
};

// The further arguments of the functions named Ex.
struct ExArguments {
  // Whether the types are of hipblasDatatype_t, as before hipBLAS 3 without HIPBLAS_V2.
  bool has_old_types;
  int a_type, b_type, c_type, compute_type, algorithm;
  int flags = 0;
};

// Throws if hipBLAS refuses them.
Precision precision_of(const ExArguments& arguments);

}  // namespace emulator::blas::hipblas
