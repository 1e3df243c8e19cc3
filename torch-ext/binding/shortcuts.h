// Calls from Python that go around the dispatcher, which costs half as much as a kernel launch.
//
// A shortcut returns False for all but plain arguments that nothing watches, and when its op throws.
// The caller then takes the usual way, which also turns the error into the right Python exception.
#pragma once

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <tuple>

#include "python_abi.h"

namespace megablocks::shortcuts {

// Set by the Python package.
inline PyObject* tensor_type = nullptr;
inline PyObject* int_type = nullptr;
inline int tensor_slot = 0;  // which word of a torch.Tensor points to its TensorImpl

inline bool has_type(PyObject* object, PyObject* wanted) {
  PyObject* type = PyObject_Type(object);
  Py_DecRef(type);
  return type == wanted;
}

// Modes, tracers, function transforms and profilers all want to see each op.
inline bool is_observed() {
  return c10::impl::tls_local_dispatch_key_set().included_ - c10::default_included_set !=
             c10::DispatchKeySet() ||
         at::impl::torch_function_mode_enabled() || at::hasCallbacks();
}

inline bool is_plain(const c10::TensorImpl& tensor) {
  using Key = c10::DispatchKey;
  constexpr c10::DispatchKeySet plain({Key::CPU, Key::CUDA, Key::AutogradCPU, Key::AutogradCUDA,
                                       Key::AutocastCPU, Key::AutocastCUDA, Key::ADInplaceOrView});
  return (tensor.key_set() | plain) == plain;
}

template <typename Parameter>
struct Unpacked;

template <>
struct Unpacked<int64_t> {
  int64_t value = 0;

  bool read(PyObject* object) {
    if (!has_type(object, int_type)) return false;
    int overflow = 0;
    value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
  }
};

// Borrowed from the caller: a reference of our own would make torch take the GIL twice.
template <>
struct Unpacked<const at::Tensor&> {
  at::Tensor value;

  ~Unpacked() { value.unsafeReleaseTensorImpl(); }

  // torch's own way to the tensor is in a header that brings Python.h and pybind11.
  bool read(PyObject* object) {
    if (!has_type(object, tensor_type)) return false;
    c10::TensorImpl* tensor = reinterpret_cast<c10::TensorImpl**>(object)[tensor_slot];
    using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
    value = at::Tensor(Pointer::reclaim(tensor));
    return is_plain(*tensor);
  }
};

template <typename... Parameters>
bool try_call(void (*op)(Parameters...), PyObject* const* objects, ssize_t count) {
  std::tuple<Unpacked<Parameters>...> arguments;
  const auto read_all = [&](auto&... each) { return (each.read(*objects++) && ...); };
  if (count != sizeof...(Parameters) || is_observed() || !std::apply(read_all, arguments)) {
    return false;
  }
  bool succeeded = true;
  void* thread = PyEval_SaveThread();
  try {
    std::apply([op](const auto&... each) { op(each.value...); }, arguments);
  } catch (const std::exception&) {
    succeeded = false;
  }
  PyEval_RestoreThread(thread);
  return succeeded;
}

template <auto Op>
PyObject* call(PyObject*, PyObject* const* objects, ssize_t count) {
  return PyBool_FromLong(try_call(Op, objects, count));
}

// For ops that return nothing, and that can run again after they have failed.
template <auto Op>
constexpr PyMethodDef method(const char* name) {
  return {name, call<Op>, kFastCall, nullptr};
}

}  // namespace megablocks::shortcuts
