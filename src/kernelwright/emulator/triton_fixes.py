"""The fixes that take the place of those in `findings`, which speak C++, for a Triton kernel."""

from __future__ import annotations

import re

from kernelwright.base.checks import Code

# By the fault's code.
_FIXES: dict[str, str] = {
    Code.OUT_OF_BOUNDS: (
        "Give this access a mask, as in tl.load(x + i, mask=i < n, other=0), or for a block pointer "
        "a boundary_check. If it has one, check the sizes and strides that the launch passes."
    ),
    "overflowed-offset": (
        "Compute the offset in 64 bits: call .to(tl.int64) on an operand, such as "
        "tl.program_id(0), before the first product, and not on its result."
    ),
    Code.SHARED_RACE: (
        "If inline assembly or Gluon uses this shared memory, put a barrier between the two "
        "accesses, as with tl.debug_barrier(). Otherwise Triton's compiler has left one out: try "
        "another num_stages or num_warps, or another release."
    ),
    Code.GLOBAL_RACE: (
        "Use an atomic such as tl.atomic_add, or order the two accesses: by tl.debug_barrier() "
        "within a program, and between programs by a second launch, or by an atomic with "
        'sem="release" in the writer and sem="acquire" in the reader. One thread does that atomic, so '
        "put tl.debug_barrier() before the release. If the race is meant, waive it with "
        "`# kernelwright: ignore[global-race]`."
    ),
    Code.UNINITIALISED: (
        "Make the tensor with torch.zeros, or mask the part that was not written, and give the "
        "load `other=0`. torch.empty leaves what was there before, and 0 times that may be NaN."
    ),
    Code.HIP_DIFFERS: "Accumulate in a tensor on the device, and copy the result.",
    Code.LAUNCH_FAILED: (
        "Fix what made the assertion fail, or keep the grid within the limit that is named."
    ),
    "hang": (
        "Fix what this loop waits for. A program can wait for a later one only if the GPU holds "
        "them all at once, and for another stream's work only if an event orders that work first."
    ),
}

# torch.compile names its kernels by their kind: pointwise, reduction, template and so on.
_GENERATED = re.compile(r"triton_(poi|red|per|spl|for|tem)_")
_BAD_INDEX = (
    "torch.compile wrote this kernel. Check that the indices that the compiled function uses are "
    "in range. With TORCHDYNAMO_DISABLE=1 it runs op by op, and a bad index raises at its line."
)


def triton_fix(code: str, kernel: str) -> str | None:
    if _GENERATED.match(kernel) and code in (Code.OUT_OF_BOUNDS, Code.LAUNCH_FAILED):
        return _BAD_INDEX
    return _FIXES.get(code)
