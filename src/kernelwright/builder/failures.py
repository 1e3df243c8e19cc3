"""Findings for a step that failed, at the user's own files."""

from __future__ import annotations

import difflib
import os
import re
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelwright import process
from kernelwright.backends import ROCM
from kernelwright.binary.linkage import demangle
from kernelwright.builder import flags
from kernelwright.builder.plan import Plan, Step
from kernelwright.checks import Code, Finding
from kernelwright.diagnose import hangs
from kernelwright.diagnose.environment import blame_variables
from kernelwright.diagnose.logs.findings import findings_in
from kernelwright.diagnose.logs.knowledge import Knowledge
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.messages import Location
from kernelwright.files import file_name, read_if_present
from kernelwright.project.model import absolute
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
    findings = [_left_behind(finding, plan) or finding for finding in findings]
    checked = (_cleared_machine(blame_variables(f, os.environ), plan, step) for f in findings)
    return [_with_location(finding, plan.extension.root, file) for finding in checked]


def findings_in_text(plan: Plan, text: str, advice: str) -> list[Finding]:
    hip_names = cache(lambda: _hip_names(plan.target.toolchain.root))
    scan, toolkit = plan.scan, plan.target.toolchain.root
    sdk = (toolkit / "include", toolkit / "include/cccl") if plan.target.backend.is_gpu else ()
    known = Knowledge(
        is_ours=True,
        rocm=plan.target.backend is ROCM,
        has_toolkit=plan.target.backend.is_gpu,
        is_written=lambda name: any(n[1:] == name for f in scan.includes for n in scan.names_in(f)),
        cross=plan.target.cross,
        hip_declares=lambda name: name in hip_names(),
        sdk_has_folder=lambda name: any(os.path.isdir(top / name) for top in sdk),  # noqa: PTH112
        folder_of_header=cache(lambda name: _folder_of(name, plan)),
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


def _left_behind(finding: Finding, plan: Plan) -> Finding | None:
    """A header that was not found because hipify moved the file that includes it."""
    path = absolute(plan.extension.root, finding.file or "")
    moved = plan.staged.renamed.get(path, path).parent
    beside = path.parent / file_name(finding.header)
    if moved == path.parent or not os.path.isfile(beside):  # noqa: PTH113 (never raises)
        return None
    cause = f"hipify moves this file to {plan.extension.label(moved)}/, but not {finding.header}."
    fix = "Give the header the ending .h, .cuh or .hpp, or add its folder to the include folders."
    return replace(finding, code=Code.HIPIFY_MISS, cause=cause, fix=fix)


def _cleared_machine(finding: Finding, plan: Plan, step: Step) -> Finding:
    """Blame the machine for a header only if it also fails without the project's flags and code."""
    blames_machine = (Code.HOST_TOOLCHAIN, Code.MISSING_SDK_PART, Code.CROSS_BUILD_LIMIT)
    if not (finding.header and step.source and finding.code in blames_machine):
        return finding
    target, on_device = plan.target, step.source.on_device
    common = flags.common_flags(plan.extension, target, dict(plan.links))
    if on_device:
        command = flags.device_command(plan.extension, target, common, ())
    else:
        command = flags.host_command(target, common, ())
    is_found = finding.header.startswith("sys/")
    command += ["-fsyntax-only"] if is_found else ["-M"]
    command += ["-include", finding.header, "-x", target.backend.language if on_device else "c++"]
    limit, env = plan.options.limits.compile, target.toolchain.env
    if not process.run([*command, "/dev/null"], limit=limit, cwd=plan.folder, env=env).ok:
        return finding
    name = finding.header.removeprefix("sys/overlay/").removeprefix("sys/torch/include/")
    cause = f"<{name}> {'fails' if is_found else 'is not found'} here, but compiles on its own."
    fix = "Look at the code before it, and at flags such as -D, -isystem or -nostdinc."
    return replace(finding, code=Code.BUILD_ERROR, cause=cause, fix=fix)


def _with_location(finding: Finding, root: Path, file: str | None) -> Finding:
    """Locate a bad flag where the project sets it, and other findings in the failing source."""
    if finding.code == Code.NVCC_FLAG:
        for name in DESCRIPTIONS:
            for number, line in enumerate(read_if_present(root / name).splitlines(), 1):
                if finding.subject in line:
                    return replace(finding, file=name, line=number)
    if finding.file or finding.code in (Code.CROSS_BUILD_LIMIT, Code.DISK_FULL):
        return finding
    return replace(finding, file=file)


def _hip_names(root: Path) -> frozenset[str]:
    text = "\n".join(read_if_present(root / "include" / header) for header in _HIP_HEADERS)
    return frozenset(re.findall(r"\b_*(?:hip|HIP)\w+", text))


def _folder_of(header: str, plan: Plan) -> str | None:
    for folder, inner, _ in os.walk(plan.extension.root):
        inner[:] = sorted(n for n in inner if n[0] != "." and n not in ("build", "site-packages"))
        if os.path.isfile(Path(folder, file_name(header))):  # noqa: PTH113 (never raises)
            return plan.extension.label(Path(folder))
    return None


def _torch_header_like(header: str, plan: Plan) -> str | None:
    """The header that a misspelt one was meant to be."""
    folder, _, name = header.rpartition("/")
    tops = ("sys/overlay", "sys/torch/include") if folder else ()
    names = [path.name for top in tops for path in (plan.folder / top / folder).glob("*")]
    close = difflib.get_close_matches(name, names, 1, 0.9)
    return f"{folder}/{close[0]}" if close and name not in names else None
