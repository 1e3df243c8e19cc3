"""Code that compiles for a wavefront of 64 lanes, but is likely written for 32."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.checks import Code, Finding

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_ON_ROCM = r"USE_ROCM|__HIP\w*|ROCM_KERNEL|__AMDGCN\w*"
_ON_CUDA = r"__CUDA_ARCH__|__NVCC__|CUDA_KERNEL|0"
_LANE_MASK = r"(?:__ballot(?:_sync)?|__activemask|__match_any(?:_sync)?)\s*\("
_INT32 = r"(?<!long )\b(?:unsigned(?: int)?|(?:std::)?u?int(?:32_t)?)"
_NARROWED_MASK = re.compile(
    rf"(?:{_INT32}(?: const)?\s+\w+\s*=|\(\s*{_INT32}\s*\)|static_cast<\s*{_INT32}\s*>\s*\("
    r"|\b__(?:popc|ffs|clz|brev)\s*\()"
    rf"\s*{_LANE_MASK}(?![^;]*>>)"
)
_ASSIGNED_MASK = re.compile(rf"(?:^|(?<=[;{{}})]))[ \t]*(\w+)\s*=\s*{_LANE_MASK}(?![^;]*>>)", re.M)
_LOOP = re.compile(r"\bfor\s*\(([^;]*);([^;]*);([^)]*)\)\s*(\{[^}]*\}|[^;]*;)")
_SHUFFLE = re.compile(r"__shfl_(?:down|up|xor)(_sync)?\s*\(((?:[^()]|\([^()]*\))*)\)")


def lane_findings(text: str, file: str) -> Iterator[Finding]:
    if not re.search(r"__(shfl|ballot|activemask|match_any)", text):
        return
    code = _as_rocm_sees_it(text)

    def finding(match: re.Match[str], cause: str, fix: str) -> Finding:
        return Finding(Code.WAVE_WIDTH, cause, fix, file, code.count("\n", 0, match.start()) + 1)

    for match in (*_NARROWED_MASK.finditer(code), *_assigned_to_32_bits(code)):
        fix = "Keep it in a `uint64_t`, and use `__popcll` and `__ffsll` on it."
        yield finding(match, "A lane mask is kept in 32 bits, which loses lanes 32 to 63.", fix)
    names = re.findall(
        r"(?:#\s*define\s+(\w+)\s+|\b(?:constexpr|const)\b[\w ]*?(\w+)\s*=\s*)32u?\b", code
    )
    thirty_two = "|".join(["32u?", *(a or b for a, b in names)])
    # Code that splits threads into groups of 32 itself stays right on a wider wavefront.
    own_groups = re.search(
        rf"%\s*(?:{thirty_two})\b|&\s*(?:31|0x1[fF]|\(\s*(?:{thirty_two})\s*-\s*1)", code
    )
    if own_groups and not re.search(r"[%/&]\s*\(?\s*(warpSize|C10_WARP_SIZE)", code):
        return
    fix = "Go up to `warpSize`, or pass the width 32 and give each half its own result."
    for loop in _LOOP.finditer(code):
        start, condition, _, body = loop.groups()
        halves = re.search(rf"=\s*\(?(?:16u?|(?:{thirty_two})\s*(?:/\s*2|>>\s*1))\)?\s*$", start)
        doubles = re.search(r"=\s*1u?\s*$", start) and re.search(
            rf"<\s*(?:{thirty_two})\b|<=\s*16\b", condition
        )
        if (halves or doubles) and any(map(_has_no_width, _SHUFFLE.finditer(body))):
            yield finding(loop, "This shuffle loop covers 32 lanes of a 64-lane wavefront.", fix)
    for first in _unrolled_reductions(code):
        yield finding(first, "These shuffles cover 32 lanes of a 64-lane wavefront.", fix)


def _assigned_to_32_bits(code: str) -> Iterator[re.Match[str]]:
    for match in _ASSIGNED_MASK.finditer(code):
        declared = re.findall(rf"^.*\w[ \t]+{match[1]}\s*[;=,]", code[: match.start()], re.M)
        if declared and re.search(rf"{_INT32}\s+{match[1]}\s*[;=,]$", declared[-1]):
            yield match


def _unrolled_reductions(code: str) -> Iterator[re.Match[str]]:
    """The first of five shuffles by 16 down to 1, or the reverse, with none by 32 beside them."""
    shuffles = list(filter(_has_no_width, _SHUFFLE.finditer(code)))
    steps = ["", *(shuffle[2].rpartition(",")[2].strip() for shuffle in shuffles), ""]
    for index, shuffle in enumerate(shuffles):
        around = steps[index : index + 7]
        is_whole = " ".join(around[1:6]) in ("16 8 4 2 1", "1 2 4 8 16") and "32" not in around
        # Shuffles under an `if` usually serve a group size that the caller chooses.
        if is_whole and not re.search(r"\bif\b", code[shuffle.end() : shuffles[index + 4].start()]):
            yield shuffle


def _has_no_width(shuffle: re.Match[str]) -> bool:
    return re.sub(r"\([^()]*\)", "", shuffle[2]).count(",") < (3 if shuffle[1] else 2)


def _as_rocm_sees_it(text: str) -> str:
    """The text, line for line, without comments or the branches that are plainly not ROCm's."""
    code = _COMMENT_OR_STRING.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
    lines: list[str] = []
    # For each open #if: whether this branch is compiled (None if unknown), and whether one was.
    branches: list[tuple[bool | None, bool]] = []
    for line in code.split("\n"):
        directive = re.match(r"\s*#\s*(if|ifdef|ifndef|elif|else|endif)\b(.*)", line)
        if directive and directive[1].startswith("if"):
            branches.append((_is_true_on_rocm(directive[1], directive[2]), False))
        elif directive and branches:
            was, settled = branches.pop()
            settled = settled or was is True
            if directive[1] != "endif":
                branches.append(
                    (False if settled else _is_true_on_rocm(directive[1], directive[2]), settled)
                )
        lines.append("" if any(taken is False for taken, _ in branches) else line)
    return "\n".join(lines)


def _is_true_on_rocm(keyword: str, condition: str) -> bool | None:
    # Only an `||` outside brackets is followed. Of the rest, the first term decides.
    alternatives = re.split(r"\|\|(?!(?:[^()]|\([^()]*\))*\))", condition)
    if len(alternatives) > 1:
        verdicts = {_is_true_on_rocm(keyword, alternative) for alternative in alternatives}
        return True if True in verdicts else None if None in verdicts else False
    first = re.match(rf"[\s(]*(!?)\s*(?:defined[\s(]*)?(?:({_ON_ROCM})|{_ON_CUDA})\b", condition)
    return bool(first[2]) != (keyword == "ifndef" or first[1] == "!") if first else None
