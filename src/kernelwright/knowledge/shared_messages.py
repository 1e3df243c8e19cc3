"""Messages for the problems that both port.scan and a compiler's errors reveal.

Findings are grouped by their cause, so both must use the same text.
"""

SHORT_MASK = "A *_sync intrinsic gets a 32-bit lane mask; HIP requires 64 bits, for 64 lanes."
INLINE_PTX = "Inline PTX assembly does not compile for AMD GPUs."

GUARD_IT = "Keep it under `#ifndef USE_ROCM`, and write the HIP equivalent in the `#else`."
WRITE_IT_IN_TRITON = (
    "Write it with Triton's own operations, such as those of tl.math or of "
    "triton.language.extra.libdevice. To keep the PTX for NVIDIA, put it under `if` on a "
    "tl.constexpr that says whether `torch.version.hip` is None."
)
WHAT_IS_HIPIFIED = (
    "torch translates a header only if it finds it through `include_dirs`, or through an absolute "
    "path in `extra_include_paths`; a -I flag does not count. kernel-builder translates only .cu "
    "files, and what they include by a path from their own folder."
)
PASS_TO_NVCC_ONLY = "Pass it only when `torch.version.hip` is None."
USE_OWN_CONSTANT = (
    "Size arrays and templates with a constant of your own (64 fits any wavefront), "
    "and read `warpSize` only at run time."
)
USE_PLAIN_LOAD = "Use a plain load on ROCm: `*pointer` in place of `__ldg(pointer)`."
