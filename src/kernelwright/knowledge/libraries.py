"""The libraries of ROCm and CUDA: their names, symbols and headers, and which replaces which."""

# The library that has the functions to which hipify renames the calls.
ON_ROCM = {
    "cuda": "amdhip64",
    "cudart": "amdhip64",
    "cudadevrt": "amdhip64",
    "cublas": "hipblas",
    "cublasLt": "hipblaslt",
    "cufft": "hipfft",
    "curand": "hiprand",
    "cusolver": "hipsolver",
    "cusparse": "hipsparse",
    "cusparseLt": "hipsparselt",
    "nccl": "rccl",
    "nvrtc": "hiprtc",
    "nvToolsExt": "roctx64",
    "c10_cuda": "c10_hip",
    "torch_cuda": "torch_hip",
}

# Each is the name of a library, of its header folder and of its package, and starts its symbols.
_MATH = (
    *("hipblaslt", "hipblas", "hipsparselt", "hipsparse", "hipsolver", "hipfft", "hiprand"),
    *("rocblas", "rocsparse", "rocsolver", "rocfft", "rocrand"),
)
# Patterns for the names of the libraries, without `lib`.
ROCM_LIBRARY = (
    "(?:amdhip64|amd_comgr|hsa-runtime64|MIOpen|rccl|roctx64|roctracer64|rocm_smi64|hiprtc"
    f"|{'|'.join(_MATH)})"
)
CUDA_LIBRARY = r"cu(?:da|dart|dadevrt|blas|blasLt|sparse|sparseLt|solver|rand|fft|dnn)(?:_static)?"

# The package that installs each folder of ROCm's headers.
ROCM_PACKAGES = {
    "thrust": "rocthrust",
    **{name: name for name in (*_MATH, "hip", "hipblas-common", "hipcub", "rocprim", "rocwmma")},
    **{name: name for name in ("roctracer", "rccl", "miopen")},
}
# The library for each start of a symbol. The first match counts.
ROCM_SYMBOLS = {
    **{name.replace("lt", "[Ll]t"): name for name in (*_MATH, "hiprtc")},
    "miopen": "MIOpen",
    "roctx": "roctx64",
    "hip[A-Z]|__hip": "amdhip64",
}
OTHER_SYMBOLS = {
    "cublasLt": "cublasLt",
    "cublas": "cublas",
    "cuda[A-Z]|__cuda": "cudart",
    "cu[A-Z]": "cuda",
    "nvrtc": "nvrtc",
    "GOMP_|omp_": "gomp",
}
