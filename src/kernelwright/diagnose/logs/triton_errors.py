"""What Triton raises or prints when a kernel that is fine on NVIDIA cannot run on AMD."""

from __future__ import annotations

from kernelwright.base.checks import Code
from kernelwright.diagnose.logs.line_rules import LineRule, LineRules
from kernelwright.knowledge.shared_messages import WRITE_IT_IN_TRITON

_OUT_OF = r"OutOfResources: out of resource: {}, Required: (?P<needed>\d+), Hardware limit: (?P<limit>\d+)"
_ONE_MUST_FIT = "An autotuned kernel needs at least one configuration that fits."
_ONLY_FOR_NVIDIA = "only when `torch.version.hip` is None"
_NVIDIA_OPTIONS = (
    "maxnreg|launch_pdl|ptx_options|ptx_version|cluster_dims|enable_reflect_ftz|ir_override"
)
_OWN_LIBDEVICE = "`from triton.language.extra import libdevice`"

RULES = LineRules(
    LineRule(
        _OUT_OF.format("threads"),
        Code.LAUNCH_FAILED,
        "A Triton kernel's num_warps makes blocks of {needed} threads, and the limit is {limit}.",
        "Lower num_warps. A warp of AMD's Instinct GPUs has 64 threads, so 16 is the most there. "
        f"{_ONE_MUST_FIT}",
    ),
    LineRule(
        _OUT_OF.format("shared memory"),
        Code.SHARED_MEMORY,
        "A Triton kernel needs {needed} bytes of shared memory, and this GPU's limit is {limit}.",
        "Lower num_stages, which is 2 by default on AMD, or the block sizes of its tl.dot. "
        f"{_ONE_MUST_FIT}",
    ),
    LineRule(
        r"device assertion failed: '(.{0,300})', in \S",
        Code.LAUNCH_FAILED,
        "An assertion failed in a Triton kernel: '{0}'.",
        "Fix what made the assertion fail.",
    ),
    LineRule(
        r"Error: PTX in inline assembly"
        r"|error: could(?:n't| not) allocate (?:output register|input reg) for constraint '[hlfd]'"
        r"|error: failed to legalize operation 'tt\.grid_dependency",
        Code.CUDA_ONLY,
        "A Triton kernel has PTX, in inline assembly or from tl.extra.cuda.",
        WRITE_IT_IN_TRITON,
    ),
    LineRule(
        r"Error: LLD failed to link hsaco source|AMD assembler rejected generated AMDGCN",
        Code.CUDA_ONLY,
        "Triton could not assemble a kernel for AMD, as when its inline assembly is PTX.",
        WRITE_IT_IN_TRITON,
    ),
    LineRule(
        rf"Error: .Keyword argument ({_NVIDIA_OPTIONS}) was specified but unrecognised",
        Code.CUDA_ONLY,
        "Only Triton's NVIDIA back end has the option {0}.",
        f"Pass it, in the launch or in triton.Config, {_ONLY_FOR_NVIDIA}.",
    ),
    LineRule(
        r"Error: num_ctas > 1 not supported (?:on gfx|for AMD)",
        Code.CUDA_ONLY,
        "A Triton kernel has a num_ctas over 1, and this GPU has no clusters of blocks.",
        f"Pass it, in the launch or in triton.Config, {_ONLY_FOR_NVIDIA}.",
    ),
    LineRule(
        r"Error: Implicit conversion of CUDA (\w+) device function",
        Code.CUDA_ONLY,
        "A Triton kernel calls {0}, from NVIDIA's libdevice.",
        f"Write {_OWN_LIBDEVICE}, without `cuda`. That one serves both vendors.",
    ),
    LineRule(
        r"module 'triton\.language\.extra\.hip\.libdevice' has no attribute '(\w+)'",
        Code.CUDA_ONLY,
        "Triton's libdevice for AMD has no {0}.",
        "Use another function of libdevice or of tl.math, or write it out.",
    ),
    LineRule(
        r"type fp8e4b15 not supported in this architecture"
        r"|target doesn't provide conversion for this type",
        Code.CUDA_ONLY,
        "A Triton kernel uses tl.float8e4b15, which only NVIDIA's back end has.",
        "Use tl.float8e4nv, or on gfx942 its own tl.float8e4b8. Their bytes mean other numbers.",
    ),
    LineRule(
        r"input_precision must be one of \(.{0,99}\)\. Got (tf32\w*)",
        Code.CUDA_ONLY,
        'This GPU has no tl.dot with input_precision="{0}".',
        f'Pass it {_ONLY_FOR_NVIDIA}, and otherwise "ieee", which every GPU has.',
    ),
    LineRule(
        r"Error: Failed to find C compiler\. Please specify",
        Code.HOST_TOOLCHAIN,
        "Triton compiles its launcher with a C compiler, and found none.",
        "Install gcc or clang, or name one in CC.",
    ),
    LineRule(
        r"(?:_utils|__triton_launcher)\.c:\d+:\d+: fatal error: '?Python\.h",
        Code.HOST_TOOLCHAIN,
        "Triton compiles its launcher with Python.h, which this Python lacks.",
        "Install Python's headers, as with `apt install python3-dev`.",
    ),
    LineRule(
        r"Error: No module named 'triton'|Cannot find a working triton installation",
        Code.NO_TRITON,
        "The Python that ran this has no Triton.",
        "Install the release that its torch pins.",
    ),
)
