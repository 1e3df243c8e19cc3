"""Findings for a step that failed, at the user's own files."""

from __future__ import annotations

import difflib
import os
import re
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelwright.backends import ROCM
from kernelwright.binary.linkage import demangle
from kernelwright.builder.plan import Plan, Step
from kernelwright.checks import Code, Finding
from kernelwright.diagnose import hangs
from kernelwright.diagnose.logs.findings import findings_in
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.messages import Location
from kernelwright.diagnose.logs.source_faults import Knowledge
from kernelwright.files import read_text
from kernelwright.project.read import DESCRIPTIONS
from kernelwright.results import Result

_HIP_HEADERS = (
    *("hip/hip_runtime_api.h", "hip/library_types.h", "hip/driver_types.h", "hipblas/hipblas.h"),
    *("hipblas-common/hipblas-common.h", "hipblaslt/hipblaslt.h", "hipcub/hipcub.hpp"),
    *("hip/amd_detail/amd_hip_bf16.h", "hip/amd_detail/amd_hip_fp8.h"),
)


def explain_failure(plan: Plan, step: Step, result: Result) -> list[Finding]:
    file = step.label if step.source else None
    if result.timed_out:
        return [hangs.explain_timeout(result, file)]
    advice = f"Read the log, or reproduce it with: {reproduction(plan, step)}"
    text = result.output + (f"\n{result.ending}" if result.code < 0 else "")
    findings = findings_in_text(plan, text, advice) or [
        Finding(Code.BUILD_ERROR, result.ending, advice)
    ]
    return [_with_location(finding, plan.extension.root, file) for finding in findings]


def findings_in_text(plan: Plan, text: str, advice: str) -> list[Finding]:
    hip_names = cache(lambda: _hip_names(plan.target.toolchain.root))
    known = Knowledge(
        rocm=plan.target.backend is ROCM,
        cross=plan.target.cross,
        hip_declares=lambda name: name in hip_names(),
        sdk_has_folder=lambda name: (plan.target.toolchain.root / "include" / name).is_dir(),
        folder_of_header=lambda name: _folder_of(name, plan),
        torch_header_like=lambda name: _torch_header_like(name, plan),
        demangle=demangle,
    )

    def locate(location: Location, source_line: str) -> Location | None:
        own = plan.own_name(location.file)
        return Location(own, location.line) if own else None

    return findings_in(clean_lines(text.splitlines()), known, locate, advice)


def reproduction(plan: Plan, step: Step) -> str:
    """Write the step's command to a script, and return a short command that runs it."""
    variables = [f"{name}={value}" for name, value in plan.target.toolchain.env.items()]
    command = f"cd {shlex.quote(str(plan.folder))} && {shlex.join(['env', *variables, *step.argv])}"
    script = (plan.folder / step.log).with_suffix(".sh")
    try:
        script.write_bytes(os.fsencode(command + "\n"))
    except OSError:
        return command
    return f"sh {shlex.quote(str(script))}"


def _with_location(finding: Finding, root: Path, file: str | None) -> Finding:
    """Locate a bad flag where the project sets it, and other findings in the failing source."""
    if finding.code == Code.NVCC_FLAG:
        for name in DESCRIPTIONS:
            for number, line in enumerate(read_text(root / name).splitlines(), 1):
                if finding.subject in line:
                    return replace(finding, file=name, line=number)
    if finding.file or finding.code in (Code.CROSS_BUILD_LIMIT, Code.DISK_FULL):
        return finding
    return replace(finding, file=file)


def _hip_names(root: Path) -> frozenset[str]:
    text = "\n".join(read_text(root / "include" / header) for header in _HIP_HEADERS)
    return frozenset(re.findall(r"\b_*(?:hip|HIP)\w+", text))


def _folder_of(header: str, plan: Plan) -> str | None:
    for folder, inner, _ in os.walk(plan.extension.root):
        inner[:] = sorted(n for n in inner if n[0] != "." and n not in ("build", "site-packages"))
        if Path(folder, header).is_file():
            return plan.extension.label(Path(folder))
    return None


def _torch_header_like(header: str, plan: Plan) -> str | None:
    """The header that a misspelt one was meant to be."""
    folder, _, name = header.rpartition("/")
    tops = ("sys/overlay", "sys/torch/include") if folder else ()
    names = [path.name for top in tops for path in (plan.folder / top / folder).glob("*")]
    close = difflib.get_close_matches(name, names, 1, 0.9)
    return f"{folder}/{close[0]}" if close and name not in names else None
