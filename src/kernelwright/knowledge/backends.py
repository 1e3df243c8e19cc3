"""What differs between ROCm, CUDA and the CPU, as one record for each."""

from __future__ import annotations

from dataclasses import dataclass

from kernelwright.knowledge import gpu_targets


@dataclass(frozen=True, eq=False, repr=False)
class Backend:
    name: str
    # The GPU vendor, and the name of its toolkit. Both are empty for the CPU.
    vendor: str = ""
    toolkit: str = ""
    # The variables that name a toolkit's folder, in the order that torch reads them.
    root_variables: tuple[str, ...] = ()
    # The variables that select GPUs. The first one that is set applies.
    visibility_variables: tuple[str, ...] = ()

    # GPU targets: torch's variable for them, the default, and examples for messages.
    arch_variable: str = ""
    default_archs: tuple[str, ...] = ()
    arch_examples: str = ""
    # The compiler option for one target. For sm_90, {arch} is sm_90 and {number} is 90.
    arch_flag: str = ""

    # The device compiler's name for its language, and its option for a dry run.
    language: str = ""
    dry_run_flag: str = ""
    # Whether sources go through hipify, and nvcc-only options are rejected.
    hipifies: bool = False
    # Whether the device compiler can use precompiled headers.
    precompiles: bool = False
    # Whether the device compiler passes file names through a shell.
    needs_plain_names: bool = False
    # The headers that torch's own GPU headers include, and the libraries that a link needs.
    sdk_parts: tuple[str, ...] = ()

    # As in libamdhip64.so, libtorch_hip.so and torch-2.10+rocm7.0.
    runtime_library: str = ""
    torch_suffix: str = ""
    wheel_prefix: str = "cpu"

    @property
    def is_gpu(self) -> bool:
        return bool(self.vendor)

    def __repr__(self) -> str:
        return self.name


ROCM = Backend(
    name="rocm",
    vendor="AMD",
    toolkit="HIP",
    root_variables=("ROCM_HOME", "ROCM_PATH"),
    visibility_variables=("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    arch_variable="PYTORCH_ROCM_ARCH",
    default_archs=(gpu_targets.DEFAULT,),
    arch_examples="gfx90a (MI200), gfx942 (MI300) or gfx950 (MI350)",
    arch_flag="--offload-arch={arch}",
    language="hip",
    dry_run_flag="-###",
    hipifies=True,
    precompiles=True,
    sdk_parts=(
        *("hip/hip_runtime.h", "hipblas/hipblas.h", "hipblaslt/hipblaslt.h"),
        *("hipsparse/hipsparse.h", "hipsolver/hipsolver.h", "hipcub/hipcub.hpp"),
        *("thrust/complex.h", "libamdhip64.so", "libhipblaslt.so"),
    ),
    runtime_library="amdhip64",
    torch_suffix="hip",
    wheel_prefix="rocm",
)
CUDA = Backend(
    name="cuda",
    vendor="NVIDIA",
    toolkit="CUDA",
    root_variables=("CUDA_HOME", "CUDA_PATH"),
    visibility_variables=("CUDA_VISIBLE_DEVICES",),
    arch_variable="TORCH_CUDA_ARCH_LIST",
    default_archs=("sm_80",),
    arch_examples="8.0 (A100) or 9.0 (H100)",
    arch_flag="-gencode=arch=compute_{number},code={arch}",
    language="cu",
    dry_run_flag="--dryrun",
    needs_plain_names=True,
    sdk_parts=("cuda_runtime.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h", "libcudart.so"),
    runtime_library="cudart",
    torch_suffix="cuda",
    wheel_prefix="cu",
)
CPU = Backend(name="cpu")

GPU_BACKENDS = (ROCM, CUDA)
BACKENDS = {backend.name: backend for backend in (*GPU_BACKENDS, CPU)}


def backend_of_wheel(tag: str) -> Backend:
    """The backend of a torch wheel with this local tag, such as rocm7.0, cu130 or cpu."""
    return next((each for each in GPU_BACKENDS if tag.startswith(each.wheel_prefix)), CPU)
