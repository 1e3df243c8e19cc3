#include "blas/hipblas/handle.h"

#include "hip/handles.h"

extern "C" const char* hipblasStatusToString(unsigned status) {
  // In the order of their numbers.
  constexpr const char* kNames[] = {
      "HIPBLAS_STATUS_SUCCESS",        "HIPBLAS_STATUS_NOT_INITIALIZED",
      "HIPBLAS_STATUS_ALLOC_FAILED",   "HIPBLAS_STATUS_INVALID_VALUE",
      "HIPBLAS_STATUS_MAPPING_ERROR",  "HIPBLAS_STATUS_EXECUTION_FAILED",
      "HIPBLAS_STATUS_INTERNAL_ERROR", "HIPBLAS_STATUS_NOT_SUPPORTED",
      "HIPBLAS_STATUS_ARCH_MISMATCH",  "HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
      "HIPBLAS_STATUS_INVALID_ENUM",   "HIPBLAS_STATUS_UNKNOWN"};
  return status < std::size(kNames) ? kNames[status] : "<undefined hipblasStatus_t value>";
}

namespace emulator::blas::hipblas {
namespace {

hipblasStatus_t set_mode(const char* name, void* handle, int Handle::* field, int mode,
                         hipblasStatus_t otherwise = HIPBLAS_STATUS_INVALID_ENUM) {
  return run(name, [&] {
    require(mode == 0 || mode == 1, "mode " + std::to_string(mode) + ", which rocBLAS lacks",
            otherwise);
    live_handle(name, handle).*field = mode;
  });
}

template <typename Value>
hipblasStatus_t get(const char* name, void* handle, Value Handle::* field, Value* answer) {
  return run(name, [&] {
    const Handle& state = live_handle(name, handle);
    require(answer, "a null pointer for its answer");
    *answer = state.*field;
  });
}

}  // namespace

hipblasStatus_t run(const char* name, const std::function<void()>& body) {
  try {
    body();
    return HIPBLAS_STATUS_SUCCESS;
  } catch (const Failure& failure) {
    if (!failure.given.empty()) {
      const std::string ending = ", so it does nothing and returns ";
      record_at_caller(
          kRefusedCall,
          name + (" was given " + failure.given) + ending + hipblasStatusToString(failure.status),
          true);
    }
    return failure.status;
  }
}

Handle& live_handle(const char* name, const void* handle) {
  require(handle, "a null handle", HIPBLAS_STATUS_NOT_INITIALIZED);
  if (Handle* found = hip::Handles<Handle>::all().find(handle)) return *found;
  // The real library would follow the pointer.
  record_at_caller(kRefusedCall, std::string(name) +
                                     " was given a handle that was destroyed, or is not hipBLAS's");
  throw Failure{HIPBLAS_STATUS_NOT_INITIALIZED};
}

// The generated stubs call this.
int refuse_call(const char* symbol) {
  record_at_caller(kNotEmulated, std::string("hipBLAS's function ") + symbol + " is not emulated");
  return HIPBLAS_STATUS_NOT_SUPPORTED;
}

extern "C" {

hipblasStatus_t hipblasCreate(void** handle) {
  return run(__func__, [&] {
    require(handle, "a null pointer for the handle", HIPBLAS_STATUS_HANDLE_IS_NULLPTR);
    *handle = hip::Handles<Handle>::all().add<void*>({});
  });
}

hipblasStatus_t hipblasDestroy(void* handle) {
  return run(__func__, [&, name = __func__] {
    hip::Handles<Handle>::all().remove(&live_handle(name, handle));
  });
}

hipblasStatus_t hipblasSetStream(void* handle, StreamHandle stream) {
  return run(__func__, [&, name = __func__] { live_handle(name, handle).stream = stream; });
}

hipblasStatus_t hipblasSetWorkspace(void* handle, void* start, size_t bytes) {
  return run(__func__, [&, name = __func__] {
    live_handle(name, handle).workspace = {start, start ? bytes : 0};
  });
}

hipblasStatus_t hipblasSetPointerMode(void* handle, int mode) {
  return set_mode(__func__, handle, &Handle::has_scalars_on_device, mode);
}

hipblasStatus_t hipblasSetMathMode(void* handle, int mode) {
  return set_mode(__func__, handle, &Handle::allows_xf32, mode, HIPBLAS_STATUS_NOT_SUPPORTED);
}

hipblasStatus_t hipblasSetAtomicsMode(void* handle, int mode) {
  return set_mode(__func__, handle, &Handle::allows_atomics, mode);
}

hipblasStatus_t hipblasGetStream(void* handle, StreamHandle* stream) {
  return get(__func__, handle, &Handle::stream, stream);
}

hipblasStatus_t hipblasGetPointerMode(void* handle, int* mode) {
  return get(__func__, handle, &Handle::has_scalars_on_device, mode);
}

hipblasStatus_t hipblasGetMathMode(void* handle, int* mode) {
  return get(__func__, handle, &Handle::allows_xf32, mode);
}

hipblasStatus_t hipblasGetAtomicsMode(void* handle, int* mode) {
  return get(__func__, handle, &Handle::allows_atomics, mode);
}

}  // extern "C"
}  // namespace emulator::blas::hipblas
