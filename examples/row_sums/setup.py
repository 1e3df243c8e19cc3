from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="row_sums",
    ext_modules=[
        CUDAExtension(
            "row_sums_cuda", ["row_sums.cu"], extra_compile_args={"nvcc": ["--use_fast_math"]}
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
