"""The finding for kernels that spill registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.binary.device_code import Kernel

_DEFAULT_BLOCK = 1024
_BOUND = (
    "Give the kernel `__launch_bounds__(N)`, where N is the largest block that you launch. "
    f"Without it the compiler leaves room for {_DEFAULT_BLOCK} threads, each with fewer registers."
)
_LOOSEN = "If it can run in smaller blocks, lower the numbers in its `__launch_bounds__`."
_FEWER_VGPRS = "Otherwise keep fewer values at once: use smaller tiles, unroll less, or split it."
_FEWER_SGPRS = (
    "Spilled SGPRs are usually kept in VGPRs, which costs little. If the kernel is slow, pass it "
    "fewer arguments, unroll less, or split it."
)


def spill_finding(
    spilling: Sequence[Kernel], names: Mapping[str, str], most: int | None
) -> Finding:
    """List the first `most` of these kernels, each once, with the first target on which it spills."""
    first: dict[str, Kernel] = {}
    for kernel in spilling:
        first.setdefault(kernel.name, kernel)
    named = [f"'{names[k.name]}' spills {_amount(k)} on {k.arch}" for k in first.values()][:most]
    if len(first) > len(named):
        named.append(f"and {len(first) - len(named)} more, which --verbose names")
    return Finding(Code.REGISTER_SPILL, f"{'; '.join(named)}.", _fix(spilling))


def _amount(kernel: Kernel) -> str:
    counts = {"VGPR": kernel.vgpr_spills, "SGPR": kernel.sgpr_spills}
    return " and ".join(f"{n:,} {kind}{'s' * (n != 1)}" for kind, n in counts.items() if n)


def _fix(spilling: Sequence[Kernel]) -> str:
    blocks = {kernel.largest_block for kernel in spilling if kernel.vgpr_spills}
    if not blocks:
        return _FEWER_SGPRS
    return f"{_BOUND if _DEFAULT_BLOCK in blocks else _LOOSEN} {_FEWER_VGPRS}"
