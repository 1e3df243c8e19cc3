"""What torch has removed from its C++ API, and what to write in its place.

Names that are only deprecated, such as `AT_ERROR`, `at::IntList` and `Tensor::data<T>()`, are not
listed: torch 2.14 still compiles them.
"""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Removal:
    # The first release known to lack it. Before 2.0, the removal may be a release or two earlier.
    since: tuple[int, int]
    advice: str
    # A replacement for the name alone, with the same arguments, in torch 2.0 to 2.14.
    new: str = ""
    # The headers that `new` needs. For a removed header, those that replace it.
    headers: tuple[str, ...] = ()


def _renamed(since: tuple[int, int], new: str, *headers: str) -> Removal:
    return Removal(since, f"Write `{new}`.", new, headers)


def _moved(since: tuple[int, int], *headers: str, note: str = "") -> Removal:
    includes = " and ".join(f"<{header}>" for header in headers)
    return Removal(since, f"Include {includes} instead. {note}".strip(), headers=headers)


_WITHOUT_THC = (1, 11)
_HIPIFY_V2 = (2, 11)
_CHECKS = "c10/util/Exception.h"
_CUDA_CHECKS = "c10/cuda/CUDAException.h"
_LIBRARY_CHECKS = "ATen/cuda/Exceptions.h"
_ALLOCATOR = "c10/cuda/CUDACachingAllocator.h"
_GUARDS = "c10/cuda/CUDAGuard.h"
_PYBIND = "pybind11/pybind11.h"
_NAMED_TENSORS = Removal((2, 13), "Named tensors are gone: refer to dimensions by index.")

# Each is both a function of ATen and a method of Tensor.
_OPERATORS = {
    "ifft": Removal((1, 10), "Call `at::fft_ifftn`, which takes and returns complex tensors."),
    "rfft": Removal((1, 10), "Call `at::fft_rfftn`, which returns a complex tensor."),
    "irfft": Removal((1, 10), "Call `at::fft_irfftn`, which takes a complex tensor."),
    "eig": Removal((1, 13), "Call `at::linalg_eig`, which returns complex tensors."),
    "lstsq": Removal((1, 13), "Call `at::linalg_lstsq`, with the two tensors swapped."),
    "solve": Removal(
        (1, 13), "Call `at::linalg_solve`, with the two tensors swapped. It returns one tensor."
    ),
    "symeig": Removal((2, 0), "Call `at::linalg_eigh`, which reads the lower triangle by default."),
    "cholesky": Removal((2, 14), "Call `at::linalg_cholesky`."),
    "qr": Removal((2, 14), 'Call `at::linalg_qr`, with the mode "reduced" or "complete".'),
    "align_as": _NAMED_TENSORS,
    "align_to": _NAMED_TENSORS,
    "refine_names": _NAMED_TENSORS,
}
_METHODS = {
    **_OPERATORS,
    "type": Removal(
        (2, 6),
        "Give `AT_DISPATCH_*` the tensor's `scalar_type()`, not its `type()`.",
        "scalar_type",
    ),
    "has_names": _NAMED_TENSORS,
    "opt_names": _NAMED_TENSORS,
    "is_variable": Removal((2, 14), "Remove the test: every tensor is a variable."),
}

_GLOBAL_NAMES = {
    "AT_CHECK": _renamed((1, 5), "TORCH_CHECK", _CHECKS),
    "AT_WARN": _renamed((1, 5), "TORCH_WARN", _CHECKS),
    "AT_INDEX_ERROR": Removal((1, 7), "Write `TORCH_CHECK_INDEX(false, ...)`."),
    "AT_PRIVATE_CASE_TYPE": Removal(
        (1, 13), "Write `AT_DISPATCH_CASE(type, ...)` inside `AT_DISPATCH_SWITCH`."
    ),
    "AT_DISPATCH_ALL_TYPES_AND_HALF": Removal(
        (2, 6), "Write `AT_DISPATCH_ALL_TYPES_AND(at::kHalf, ...)`."
    ),
    "AT_DISPATCH_ALL_TYPES_AND_HALF_AND_COMPLEX": Removal(
        (2, 6), "Write `AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND(at::kHalf, ...)`."
    ),
    "CAFFE2_API": _renamed((1, 10), "TORCH_API", "c10/macros/Export.h"),
    "TORCH_CUDA_API": _renamed((1, 10), "TORCH_CUDA_CPP_API", "c10/macros/Export.h"),
    "C10_FALLTHROUGH": _renamed((2, 3), "[[fallthrough]]"),
    "AutoGIL": _renamed((2, 2), "pybind11::gil_scoped_acquire", _PYBIND),
    "AutoNoGIL": _renamed((2, 2), "pybind11::gil_scoped_release", _PYBIND),
    "THCudaCheck": _renamed(_WITHOUT_THC, "C10_CUDA_CHECK", _CUDA_CHECKS),
    "THCudaCheckWarn": _renamed(_WITHOUT_THC, "C10_CUDA_CHECK_WARN", _CUDA_CHECKS),
    "THCublasCheck": _renamed(_WITHOUT_THC, "TORCH_CUDABLAS_CHECK", _LIBRARY_CHECKS),
    "THCusparseCheck": _renamed(_WITHOUT_THC, "TORCH_CUDASPARSE_CHECK", _LIBRARY_CHECKS),
    "THCCeilDiv": _renamed(_WITHOUT_THC, "at::ceil_div", "ATen/ceil_div.h"),
    "THCRoundUp": _renamed(_WITHOUT_THC, "at::round_up", "ATen/ceil_div.h"),
    "THAssert": _renamed(_WITHOUT_THC, "TORCH_INTERNAL_ASSERT", _CHECKS),
    "THCState_getCurrentStream": Removal((1, 5), "Call `at::cuda::getCurrentCUDAStream()`."),
    "THCState_getCurrentBlasHandle": Removal(
        (1, 4), "Call `at::cuda::getCurrentCUDABlasHandle()`."
    ),
    "THCudaMalloc": Removal(
        _WITHOUT_THC, "Call `c10::cuda::CUDACachingAllocator::raw_alloc(size)`, without the state."
    ),
    "THCudaFree": Removal(
        _WITHOUT_THC,
        "Call `c10::cuda::CUDACachingAllocator::raw_delete(pointer)`, without the state.",
    ),
    "THCThrustAllocator": Removal(
        _WITHOUT_THC, "Use `at::cuda::ThrustAllocator`, which takes no state."
    ),
    "THCNumerics": Removal(_WITHOUT_THC, "Use the ordinary operators and maths functions."),
    "C10_HIP_KERNEL_LAUNCH_CHECK": _renamed(
        _HIPIFY_V2, "C10_CUDA_KERNEL_LAUNCH_CHECK", _CUDA_CHECKS
    ),
    **{
        f"C10_HIP_{check}": _renamed(_HIPIFY_V2, f"C10_CUDA_{check}", _CUDA_CHECKS)
        for check in ("CHECK_WARN", "CLEAR_ERROR", "ERROR_HANDLED", "IGNORE_ERROR")
    },
}
_TH_TYPE = "(Byte|Char|Short|Int|Long|Half|Float|Double|Bool|BFloat16)"
_TH_FAMILIES = {
    r"TH[CH]State(_\w+)?": "Delete the state and its uses: ATen's functions take none.",
    r"TH(Error|ArgCheck|ArgError|AssertMsg)|THCAssertSameGPU": (
        "Write `TORCH_CHECK(condition, ...)`, which joins its arguments and takes no format."
    ),
    r"TH(Cuda)?Blas_\w+": "Call `at::mm` or `at::bmm`, or cuBLAS with torch's handle.",
    r"THCDevice(Sub)?Tensor": "Use the tensor's `packed_accessor32<T, N>()`.",
    rf"TH(C|Cuda)?{_TH_TYPE}?(Tensor|Storage)(_\w*)?": "Use `at::Tensor` and its methods.",
}

# Without the outer namespace, since at:: includes c10::, and torch:: includes both.
_SCOPED_NAMES = {
    **_OPERATORS,
    "matrix_rank": Removal((1, 13), "Call `at::linalg_matrix_rank`."),
    "Dimname": _NAMED_TENSORS,
    "DimnameList": _NAMED_TENSORS,
    "namedinference": _NAMED_TENSORS,
    "TensorTypeId": Removal((1, 5), "Use `c10::DispatchKey`, whose values lack `TensorId`."),
    "CPUGenerator": Removal((1, 7), "Use `at::CPUGeneratorImpl`, held by an `at::Generator`."),
    "CUDAGenerator": Removal((1, 7), "Use `at::CUDAGeneratorImpl`, held by an `at::Generator`."),
    "prod_intlist": _renamed((1, 10), "c10::multiply_integers", "c10/util/accumulate.h"),
    "sum_intlist": _renamed((1, 10), "c10::sum_integers", "c10/util/accumulate.h"),
    "toValueType": _renamed((1, 13), "c10::toRealValueType", "c10/core/ScalarType.h"),
    "CUDAOutOfMemoryError": _renamed((1, 13), "c10::OutOfMemoryError", _CHECKS),
    "cuda::CUDA_tensor_apply3": Removal((1, 5), "Use `at::TensorIterator` with `gpu_kernel`."),
    "cuda::CUDA_tensor_apply4": Removal((1, 7), "Use `at::TensorIterator` with `gpu_kernel`."),
    **{
        name: _renamed((2, 2), f"std::{name}", "variant")
        for name in ("variant", "visit", "get_if", "holds_alternative", "monostate")
    },
    "guts::make_unique": _renamed((1, 5), "std::make_unique", "memory"),
    "guts::if_constexpr": Removal((2, 1), "Write `if constexpr`."),
    "guts::to_string": Removal((2, 2), "Call `std::to_string` on a number, or else `c10::str`."),
    "guts::bool_constant": _renamed((2, 4), "std::bool_constant", "type_traits"),
    "guts::disjunction": _renamed((2, 4), "std::disjunction", "type_traits"),
    "guts::negation": _renamed((2, 4), "std::negation", "type_traits"),
    "guts::void_t": _renamed((2, 4), "std::void_t", "type_traits"),
    "guts::conjunction": _renamed((2, 4), "std::conjunction", "type_traits"),
    # ROCm builds keep CUDA's names since hipify v2. Before it, hipify translates those.
    "hip::HIPCachingAllocator": _renamed(_HIPIFY_V2, "c10::cuda::CUDACachingAllocator", _ALLOCATOR),
    "hip::HIPGuard": _renamed(_HIPIFY_V2, "c10::cuda::CUDAGuard", _GUARDS),
    "hip::OptionalHIPGuard": _renamed(_HIPIFY_V2, "c10::cuda::OptionalCUDAGuard", _GUARDS),
    "hip::compat": _renamed(_HIPIFY_V2, "c10::cuda::compat", "c10/cuda/CUDAMathCompat.h"),
    "hip::HIPStream": Removal(
        _HIPIFY_V2, "Use `c10::cuda::CUDAStream`, from `c10::cuda::getCurrentCUDAStream()`."
    ),
    "hip::HIPStreamGuard": Removal(
        _HIPIFY_V2, "Use `c10::cuda::CUDAStreamGuard`, on a `c10::cuda::CUDAStream`."
    ),
    "hip::OptionalHIPStreamGuard": Removal(
        _HIPIFY_V2, "Use `c10::cuda::OptionalCUDAStreamGuard`, on a `c10::cuda::CUDAStream`."
    ),
    "hip::HIPGuardImplMasqueradingAsCUDA": Removal(
        _HIPIFY_V2, "Use `c10::cuda::CUDAGuard` or `c10::DeviceGuard`."
    ),
}

_ANY_TH_HEADER = _moved(
    _WITHOUT_THC,
    "ATen/ATen.h",
    "ATen/cuda/CUDAContext.h",
    note="The TH and THC names have ATen equivalents.",
)
_STUB = "Only GPU builds of torch still have the old header, as a stub."
_HEADERS = {
    "THC/THCAtomics.cuh": _moved(_WITHOUT_THC, "ATen/cuda/Atomic.cuh", note=_STUB),
    "THC/THCDeviceUtils.cuh": _moved(
        _WITHOUT_THC, "ATen/cuda/DeviceUtils.cuh", "ATen/ceil_div.h", note=_STUB
    ),
    "THC/THCApply.cuh": _moved((1, 10), "ATen/cuda/CUDAApplyUtils.cuh"),
    "THC/THCBlas.h": _moved((1, 10), "ATen/cuda/CUDABlas.h"),
    "THC/THCTensorInfo.cuh": _moved((1, 10), "ATen/cuda/detail/TensorInfo.cuh"),
    "THC/THCTensorRandom.h": _moved((1, 10), "ATen/cuda/CUDAGeneratorImpl.h"),
    "THC/THCAsmUtils.cuh": _moved(_WITHOUT_THC, "ATen/cuda/AsmUtils.cuh"),
    "THC/THCCachingHostAllocator.h": _moved(_WITHOUT_THC, "ATen/cuda/CachingHostAllocator.h"),
    "THC/THCIntegerDivider.cuh": _moved(_WITHOUT_THC, "ATen/cuda/detail/IntegerDivider.cuh"),
    "THC/THCNumerics.cuh": _moved(_WITHOUT_THC, "ATen/cuda/NumericLimits.cuh"),
    "THC/THCScanUtils.cuh": _moved(_WITHOUT_THC, "ATen/cuda/ScanUtils.cuh"),
    "THC/THCThrustAllocator.cuh": _moved(_WITHOUT_THC, "ATen/cuda/ThrustAllocator.h"),
    "ATen/CPUGenerator.h": _moved((1, 7), "ATen/CPUGeneratorImpl.h"),
    "ATen/CUDAGenerator.h": _moved((1, 7), "ATen/cuda/CUDAGeneratorImpl.h"),
    "ATen/CUDAGeneratorImpl.h": _moved((1, 11), "ATen/cuda/CUDAGeneratorImpl.h"),
    "ATen/LegacyTHFunctionsCPU.h": _moved((1, 10), "ATen/ATen.h"),
    "ATen/LegacyTHFunctionsCUDA.h": _moved((1, 10), "ATen/ATen.h"),
    "ATen/cuda/CUDAMultiStreamGuard.h": _moved((1, 10), _GUARDS),
    "ATen/native/cuda/Resize.cuh": _moved((1, 11), "ATen/native/cuda/Resize.h"),
    "ATen/SparseTensorUtils.h": _moved((2, 1), "ATen/native/SparseTensorUtils.h"),
    "ATen/Dimname.h": _NAMED_TENSORS,
    "ATen/NamedTensor.h": _NAMED_TENSORS,
    "ATen/NamedTensorUtils.h": _NAMED_TENSORS,
    "c10/util/variant.h": _moved((2, 2), "variant"),
    "c10/util/either.h": _moved((2, 3), "variant", note="Use `std::variant` for `c10::either`."),
    "c10/util/in_place.h": _moved((2, 3), "utility"),
    "c10/util/math_compat.h": _moved((2, 3), "cmath"),
    "c10/util/Array.h": _moved((2, 14), "array"),
    "torch/csrc/autograd/record_function.h": _moved((1, 7), "ATen/record_function.h"),
    "torch/csrc/utils/auto_gil.h": _moved((2, 2), _PYBIND),
    "torch/csrc/utils/memory.h": _moved((2, 2), "memory"),
    "torch/csrc/utils/cuda_lazy_init.h": _moved((2, 3), "torch/csrc/utils/device_lazy_init.h"),
}
# Compiler errors name a header as hipify renamed it.
_HIPIFIED_HEADERS = {
    name.replace("cuda", "hip").replace("CUDA", "HIP").replace("THC", "THH"): removal
    for name, removal in _HEADERS.items()
}


def removed_name(name: str) -> Removal | None:
    """The removal of a macro, function, type or namespace, named as in the source.

    A name from one of torch's namespaces counts only with the namespace, as in `c10::variant`.
    """
    name = name.removeprefix("::")
    outer, _, inner = name.partition("::")
    if outer in ("at", "c10", "torch"):
        return _SCOPED_NAMES.get(inner)
    if name in _GLOBAL_NAMES:
        return _GLOBAL_NAMES[name]
    for pattern, advice in _TH_FAMILIES.items():
        if re.fullmatch(pattern, name):
            return Removal(_WITHOUT_THC, advice)
    return None


def removed_header(name: str) -> Removal | None:
    """The removal of a header, named as in the source or as hipify translates it."""
    if removal := _HEADERS.get(name) or _HIPIFIED_HEADERS.get(name):
        return removal
    if name.startswith("TH/"):
        return _moved(_WITHOUT_THC, "ATen/ATen.h", note="The TH names have ATen equivalents.")
    if name.startswith(("THC/", "THH/")) or name in ("THC.h", "THH.h"):
        return _ANY_TH_HEADER
    return None


def removed_method(name: str) -> Removal | None:
    """The removal of a method of Tensor. The caller must know that the object is a tensor.

    `type` still exists, and counts only as the first argument of `AT_DISPATCH_*`.
    """
    return _METHODS.get(name)
