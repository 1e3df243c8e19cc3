// What stands behind hipBLASLt's handles.
#pragma once

#include "blas/product.h"
#include "hip/handles.h"

namespace emulator::blas {

struct Library {};

struct Preference {
  uint64_t workspace_bytes = 0;
};

// Null unless the handle is a live one of that kind.
template <typename Object>
Object* find(const void* handle) {
  return hip::Handles<Object>::all().find(handle);
}

}  // namespace emulator::blas
