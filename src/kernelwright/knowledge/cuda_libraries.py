"""CUDA's libraries, and those of ROCm that take their place."""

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
