// What stands behind a hipblasHandle_t, and how a call of hipBLAS ends.
//
// This folder does not include hipblas.h, whose types for the same functions differ by release and
// by macros. Its pointers are all passed alike, and so are its enums.
#pragma once

#include <hipblas-common/hipblas-common.h>
#include <hipblas/hipblas-version.h>

#include <functional>

#include "blas/products/product.h"

namespace emulator::blas::hipblas {

// Each mode is 0 or 1.
struct Handle {
  StreamHandle stream = nullptr;
  int has_scalars_on_device = false;
  int allows_xf32 = false;
  int allows_atomics = hipblasVersionMajor < 3;
  Region workspace{nullptr, 0};
};

// Thrown to end a call with a status other than success.
struct Failure {
  hipblasStatus_t status;
  // What the call was given, such as "a null C". Empty if a fault has been recorded.
  std::string given = {};
};

// Runs the body of a function. A refusal is only a warning, since the caller may be ready for it.
hipblasStatus_t run(const char* name, const std::function<void()>& body);

inline void require(bool holds, const std::string& given,
                    hipblasStatus_t status = HIPBLAS_STATUS_INVALID_VALUE) {
  if (!holds) throw Failure{status, given};
}

Handle& live_handle(const char* name, const void* handle);

}  // namespace emulator::blas::hipblas
