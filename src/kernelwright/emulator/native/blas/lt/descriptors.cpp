#include "blas/lt/descriptors.h"

#include <cstring>

namespace emulator::blas::lt {
namespace {

template <typename Handle, typename Object>
hipblasStatus_t create(Handle* handle, const Object& object) {
  if (!handle) return HIPBLAS_STATUS_INVALID_VALUE;
  *handle = hip::Handles<Object>::all().template add<Handle>(object);
  return HIPBLAS_STATUS_SUCCESS;
}

template <typename Object>
hipblasStatus_t destroy(const void* handle) {
  const bool was_live = hip::Handles<Object>::all().remove(handle);
  return was_live ? HIPBLAS_STATUS_SUCCESS : HIPBLAS_STATUS_INVALID_VALUE;
}

template <typename Value, typename Object, typename Field>
hipblasStatus_t set(const void* handle, Field Object::* field, const void* value, size_t bytes) {
  Object* object = find<Object>(handle);
  if (!object || !value || bytes < sizeof(Value)) return HIPBLAS_STATUS_INVALID_VALUE;
  Value copy;
  std::memcpy(&copy, value, sizeof copy);
  object->*field = copy;
  return HIPBLAS_STATUS_SUCCESS;
}

}  // namespace

hipblasStatus_t refuse(const std::string& what) {
  record_at_caller(kNotEmulated, "hipBLASLt's " + what + " is not emulated");
  return HIPBLAS_STATUS_NOT_SUPPORTED;
}

// The generated stubs call this.
int refuse_call(const char* symbol) { return refuse(std::string("function ") + symbol); }

}  // namespace emulator::blas::lt

using namespace emulator::blas;
using namespace emulator::blas::lt;

extern "C" {

hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t* handle) { return create(handle, Library{}); }
hipblasStatus_t hipblasLtDestroy(hipblasLtHandle_t handle) { return destroy<Library>(handle); }

hipblasStatus_t hipblasLtGetVersion(hipblasLtHandle_t handle, int* version) {
  if (!find<Library>(handle)) return HIPBLAS_STATUS_NOT_INITIALIZED;
  if (!version) return HIPBLAS_STATUS_INVALID_VALUE;
  *version =
      HIPBLASLT_VERSION_MAJOR * 100000 + HIPBLASLT_VERSION_MINOR * 100 + HIPBLASLT_VERSION_PATCH;
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* layout, hipDataType type,
                                            uint64_t rows, uint64_t columns, int64_t column_step) {
  if (type != HIP_R_32F && type != HIP_R_16F && type != HIP_R_16BF) {
    return refuse("data type " + std::to_string(type));
  }
  return create(layout, Layout{Type(type), rows, columns, column_step});
}

hipblasStatus_t hipblasLtMatrixLayoutDestroy(hipblasLtMatrixLayout_t layout) {
  return destroy<Layout>(layout);
}

hipblasStatus_t hipblasLtMatrixLayoutSetAttribute(hipblasLtMatrixLayout_t layout,
                                                  hipblasLtMatrixLayoutAttribute_t attribute,
                                                  const void* value, size_t bytes) {
  if (attribute == HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT) {
    return set<int32_t>(layout, &Layout::batches, value, bytes);
  }
  if (attribute == HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) {
    return set<int64_t>(layout, &Layout::batch_step, value, bytes);
  }
  return refuse("layout attribute " + std::to_string(attribute));
}

hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* operation,
                                          hipblasComputeType_t sums, hipDataType factors) {
  if (sums != HIPBLAS_COMPUTE_32F || factors != HIP_R_32F) {
    return refuse("arithmetic in a type other than float32");
  }
  return create(operation, Operation{});
}

hipblasStatus_t hipblasLtMatmulDescDestroy(hipblasLtMatmulDesc_t operation) {
  return destroy<Operation>(operation);
}

hipblasStatus_t hipblasLtMatmulDescSetAttribute(hipblasLtMatmulDesc_t operation,
                                                hipblasLtMatmulDescAttributes_t attribute,
                                                const void* value, size_t bytes) {
  if (attribute == HIPBLASLT_MATMUL_DESC_TRANSA) {
    return set<int32_t>(operation, &Operation::a_transposition, value, bytes);
  }
  if (attribute == HIPBLASLT_MATMUL_DESC_TRANSB) {
    return set<int32_t>(operation, &Operation::b_transposition, value, bytes);
  }
  return refuse("product attribute " + std::to_string(attribute));
}

hipblasStatus_t hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t* preference) {
  return create(preference, Preference{});
}

hipblasStatus_t hipblasLtMatmulPreferenceDestroy(hipblasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

hipblasStatus_t hipblasLtMatmulPreferenceSetAttribute(
    hipblasLtMatmulPreference_t preference, hipblasLtMatmulPreferenceAttributes_t attribute,
    const void* value, size_t bytes) {
  if (attribute == HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return set<uint64_t>(preference, &Preference::workspace_bytes, value, bytes);
  }
  return refuse("preference " + std::to_string(attribute));
}

}  // extern "C"
