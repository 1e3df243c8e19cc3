"""Suggests why a number is wrong. Each hint needs evidence from the test that failed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelwright.base.program import PROGRAM
from kernelwright.emulator.hunt.fast_math import fast_math_source
from kernelwright.emulator.hunt.model import Clue, Difference, Failure, Launch, Site
from kernelwright.emulator.hunt.names import Names
from kernelwright.emulator.hunt.source_text import has_unmasked_shift, mentions_ballot

_KEEP_WARPS = f"`{PROGRAM} port.fix` keeps CUDA's warps of 32 lanes"
# What port.fix writes. Its shuffles and ballots are meant for 32 lanes.
_COMPAT_HEADER = "rocm_compat.h"
_SMALLEST_NORMAL_FLOAT = 2.0**-126
# An approximation is off by less than this share of the value.
_APPROXIMATION = 1e-2


def hints_for(failure: Failure, names: Names) -> list[str]:
    if failure.difference and failure.difference.needs_tolerance:
        return [
            "The comparison has no tolerance, and its floats differ only in their last bits. Those "
            "depend on the order of sums and on fused multiply-adds, and here torch's own ops run "
            "on the CPU: use torch.testing.assert_close with its default tolerances."
        ]
    rules = (_shifts, _narrow_shuffles, _wide_shuffles, _cut_ballots, _fp8, _fast_math, _random)
    return [hint for rule in rules if (hint := next(rule(failure, names), None))]


def _relevant(failure: Failure, kind: str) -> Iterator[tuple[Clue, Site]]:
    return ((c, c.site) for c in failure.relevant_clues() if c.kind == kind and c.site)


def _of_kernel(failure: Failure, site: Site, kind: str) -> list[Clue]:
    alike = (clue for clue in failure.clues or () if clue.kind == kind)
    return [clue for clue in alike if clue.site and clue.site.symbol == site.symbol]


def _is_own_code(site: Site, names: Names) -> bool:
    lines = names.lines(site)
    return (
        bool(lines) and Path(lines[0].file).name != _COMPAT_HEADER and not _is_triton(site, names)
    )


def _is_triton(site: Site, names: Names) -> bool:
    """Its shuffles are the compiler's, which knows how many lanes a wave has."""
    return any(line.file.endswith(".py") for line in names.lines(site))


def _subject(failure: Failure) -> str:
    return "That element depends on" if failure.writers else "A result depends on"


def _shifts(failure: Failure, names: Names) -> Iterator[str]:
    for clue, site in _relevant(failure, "shift"):
        width, count = map(int, clue.detail.split())
        if has_unmasked_shift(names.root, names.lines(site), width):
            language = "Triton" if _is_triton(site, names) else "C++"
            yield (
                f"{_subject(failure)} a shift by {count} of a {width}-bit value, in "
                f"{names.where(site)}. {language} leaves that undefined: NVIDIA's GPUs clamp the "
                f"count, and AMD's wrap it modulo {width}. Handle counts of {width} and more yourself."
            )


def _narrow_shuffles(failure: Failure, names: Names) -> Iterator[str]:
    for _, site in _relevant(failure, "shuffle-low"):
        upper = _of_kernel(failure, site, "shuffle-high")
        is_dropped = upper and not any(clue.is_stored for clue in upper)
        is_narrow = not _of_kernel(failure, site, "shuffle-wide")
        if is_dropped and is_narrow and _is_own_code(site, names):
            yield (
                f"{_subject(failure)} shuffles in {names.where(site)} that span only 32 lanes. A "
                "wave has 64, and what its upper 32 computed there was never used. Start from "
                f"warpSize / 2, or use each half's result: {_KEEP_WARPS}."
            )


def _wide_shuffles(failure: Failure, names: Names) -> Iterator[str]:
    for _, site in _relevant(failure, "stored-by-halves"):
        if _is_own_code(site, names):
            yield (
                f"{_subject(failure)} shuffles in {names.where(site)} that span all 64 lanes of a "
                "wave, but lanes 0 and 32 each store a result, as if a warp had 32. Use one width "
                f"for both: {_KEEP_WARPS}."
            )


def _cut_ballots(failure: Failure, names: Names) -> Iterator[str]:
    for _, site in _relevant(failure, "ballot-low"):
        is_cut = not _of_kernel(failure, site, "ballot-high")
        if is_cut and _is_own_code(site, names) and mentions_ballot(names.root, names.lines(site)):
            yield (
                f"{_subject(failure)} a ballot in {names.where(site)} that is cut to 32 bits, "
                "though lanes 32 to 63 had set some. Keep it in 64 bits, as with __popcll, or give "
                f"each half its own: {_KEEP_WARPS}."
            )


def _fp8(failure: Failure, names: Names) -> Iterator[str]:
    types = [name for name in failure.types if name.startswith("Float8")]
    if types and all(name.endswith("fnuz") for name in types):
        return
    for clue, site in _relevant(failure, "fp8"):
        operation = "conversion" if "cvt" in clue.detail else "product"
        yield (
            f"{_subject(failure)} an fp8 {operation} ({clue.detail}) in {names.where(site)}. This "
            "GPU's fp8 is FNUZ, in which a byte means half of what it does in NVIDIA's e4m3fn and "
            "e5m2. Use torch's float8_e4m3fnuz or float8_e5m2fnuz here, or convert in software."
        )


def _fast_math(failure: Failure, names: Names) -> Iterator[str]:
    if not failure.is_failed_check or not _could_be_fast_math(failure.difference):
        return
    sites = [writer.site for writer in failure.writers if writer.site]
    kernels: Sequence[Site | Launch] = sites or failure.launches[::-1]
    for kernel in dict.fromkeys(kernels):
        if source := fast_math_source(Path(kernel.library), kernel.symbol, names.root):
            where = (
                names.where(kernel) if isinstance(kernel, Site) else names.kernels[kernel.symbol]
            )
            yield (
                f"The kernel {where} was compiled with -ffast-math, as part of {source}. Unlike "
                "nvcc's --use_fast_math, that lets clang reorder arithmetic, and assume that no "
                "value is infinite or NaN. Try without it."
            )


def _could_be_fast_math(difference: Difference | None) -> bool:
    """It changes extreme values and last digits, but does not turn 3 into 7."""
    if difference is None:
        return True
    if not difference.is_float:
        return False
    try:
        first, second = map(float, difference.values)
    except ValueError:
        return False
    if not (math.isfinite(first) and math.isfinite(second)):
        return True
    return math.isclose(first, second, rel_tol=_APPROXIMATION, abs_tol=_SMALLEST_NORMAL_FLOAT)


def _random(failure: Failure, names: Names) -> Iterator[str]:
    """The numbers matter only if the other side of the comparison cannot have known them."""
    if failure.host_may_know_draws or not failure.difference:
        return
    draws = [[c for c in failure.clues_behind(side) if c.kind == "random"] for side in (0, 1)]
    for side, other in ((0, 1), (1, 0)):
        is_given = failure.writers and failure.writers[other].kind in ("unfollowed", "host")
        if (
            draws[side]
            and not draws[other]
            and is_given
            and failure.difference.may_be_recorded[other]
        ):
            yield (
                f"One side depends on random numbers that {draws[side][0].detail} drew on `cuda`, "
                "and the other does not. Here they repeat by seed, but are not a GPU's: draw them "
                "on the CPU, or compute the reference from the same ones."
            )
