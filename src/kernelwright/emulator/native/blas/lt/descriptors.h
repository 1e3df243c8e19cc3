// What stands behind hipBLASLt's handles.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include "blas/products/product.h"
#include "hip/handles.h"

namespace emulator::blas::lt {

struct Library {};

struct Operation {
  int32_t a_transposition = HIPBLAS_OP_N;
  int32_t b_transposition = HIPBLAS_OP_N;
};

struct Preference {
  uint64_t workspace_bytes = 0;
};

// Null unless the handle is a live one of that kind.
template <typename Object>
Object* find(const void* handle) {
  return hip::Handles<Object>::all().find(handle);
}

// Records that the emulator lacks `what`.
hipblasStatus_t refuse(const std::string& what);

}  // namespace emulator::blas::lt
