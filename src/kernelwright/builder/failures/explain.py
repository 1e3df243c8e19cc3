"""Findings for a step that failed, at the user's own files."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.results import Result
from kernelwright.base.text import file_name, read_if_present
from kernelwright.builder.commands import flags, search_path
from kernelwright.builder.failures.build_facts import facts_of_build
from kernelwright.builder.plan import Plan, Step
from kernelwright.diagnose import hangs
from kernelwright.diagnose.environment import blame_variables
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.messages import Location
from kernelwright.project.model import EVERYTHING, Supplied, absolute
from kernelwright.project.read import DESCRIPTIONS

_CMAKE_TARGETS = {
    Supplied.TORCH_HEADERS: "torch",
    Supplied.TORCH_API_HEADERS: "torch",
    Supplied.PYTHON_HEADERS: "Python::Module",
    Supplied.TOOLKIT_HEADERS: "hip::host, or for CUDA with CUDA::cudart",
}


def explain_failure(plan: Plan, step: Step, result: Result) -> list[Finding]:
    file = step.label if step.source else None
    if result.timed_out:
        return [hangs.explain_timeout(result, file)]
    advice = f"Read the log, or reproduce it with `{reproduction(plan, step)}`."
    text = result.output + (f"\n{result.ending}" if result.code < 0 else "")
    findings = _findings_in_text(plan, step, text, advice) or [
        Finding(Code.BUILD_ERROR, result.ending, advice)
    ]
    findings = [
        _not_linked_in_cmake(f, plan, step)
        or _left_behind(f, plan)
        or _not_in_build_toml(f, plan, step)
        or f
        for f in findings
    ]
    checked = (
        _unless_header_compiles_alone(blame_variables(f, os.environ), plan, step) for f in findings
    )
    return [_with_location(finding, plan.extension.root, file) for finding in checked]


def _findings_in_text(plan: Plan, step: Step, text: str, advice: str) -> list[Finding]:
    # Loading the rules for logs would slow the start of every task.
    from kernelwright.diagnose.logs.findings import findings_in

    def locate(location: Location, source_line: str) -> Location | None:
        own = plan.own_name(location.file)
        return Location(own, location.line) if own else None

    return findings_in(clean_lines(text.splitlines()), facts_of_build(plan, step), locate, advice)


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


def _not_linked_in_cmake(finding: Finding, plan: Plan, step: Step) -> Finding | None:
    """A header of torch, Python or the toolkit, in a CMake target that lacks its folder."""
    header = file_name(finding.header)
    supplied = step.source.supplied if step.source else EVERYTHING
    for folder, kind in flags.header_folders(plan.target, plan.links).items():
        if kind not in supplied and os.path.isfile(f"{plan.folder}/sys/{folder}/{header}"):  # noqa: PTH113
            cause = f"<{header}> is in none of the include folders that CMake gives {step.label}."
            fix = f"In `target_link_libraries`, link its target with {_CMAKE_TARGETS[kind]}."
            return replace(finding, code=Code.MISSING_HEADER, cause=cause, fix=fix)
    return None


def _left_behind(finding: Finding, plan: Plan) -> Finding | None:
    """A header beside a file of the project's, when a copy of that file is compiled elsewhere."""
    extension, header = plan.extension, finding.header
    path = absolute(extension.root, finding.file or "")
    if not os.path.isfile(path.parent / file_name(header)):  # noqa: PTH113 (never raises)
        return None
    if path in extension.copies.values():
        cause = f"The project's loader compiles a copy of this file, but does not copy {header}."
        fix = "Add the header to the files that it copies."
        return replace(finding, code=Code.MISSING_HEADER, cause=cause, fix=fix)
    if (moved := plan.staged.renamed.get(path, path).parent) == path.parent:
        return None
    cause = f"hipify moves this file to {extension.label(moved)}/, but not {header}."
    fix = "Give the header the suffix .h, .cuh or .hpp, or add its folder to the include folders."
    return replace(finding, code=Code.HIPIFY_MISS, cause=cause, fix=fix)


def _not_in_build_toml(finding: Finding, plan: Plan, step: Step) -> Finding | None:
    """A header that the project has, but that kernel-builder would not copy or not search for."""
    extension, header = plan.extension, file_name(finding.header)
    if extension.listed is None or not header or step.source is None:
        return None
    beside = absolute(extension.root, finding.file or step.label).parent
    searched = [beside, *map(Path, search_path.paths_in(step.source.flags)[0])]
    paths = (absolute(extension.root / folder, header) for folder in searched)
    originals = plan.scan.originals
    hidden = (
        p for p in filter(os.path.isfile, paths) if not originals.is_listed(originals.place(p))
    )
    if path := next(hidden, None):
        cause = f"No `src` lists {extension.label(path)}, so kernel-builder would not have it."
        fix = "Add it to the `src` of a kernel in build.toml."
        return replace(finding, code=Code.MISSING_HEADER, cause=cause, fix=fix)
    generated = (extension.label(p.parent) for p in extension.generated if p.name == header)
    folder = next(generated, None) or facts_of_build(plan, step).folder_of_header(header)
    if folder is None or finding.code != Code.MISSING_HEADER:
        return None
    cause = f"{header} is in {folder}, which kernel-builder does not search for {step.label}."
    fix = f'Add "{folder}" to `include` in the table of build.toml that lists {step.label}.'
    return replace(finding, cause=cause, fix=fix)


def _unless_header_compiles_alone(finding: Finding, plan: Plan, step: Step) -> Finding:
    """Blame the machine for a header only if it also fails without the project's flags and code."""
    blames_machine = (Code.HOST_TOOLCHAIN, Code.MISSING_SDK_PART, Code.CROSS_BUILD_LIMIT)
    if not (finding.header and step.source and finding.code in blames_machine):
        return finding
    target, on_device = plan.target, step.source.on_device
    common = flags.common_flags(plan.extension, target, plan.links, EVERYTHING)
    if on_device:
        command = flags.device_command(plan.extension, target, common, (), EVERYTHING)
    else:
        command = flags.host_command(target, common, (), EVERYTHING)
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
    if finding.code == Code.NVCC_FLAG or finding.subject.startswith(("-std", "--std", "-isystem")):
        for name in DESCRIPTIONS:
            for number, line in enumerate(read_if_present(root / name).splitlines(), 1):
                if finding.subject in line:
                    return replace(finding, file=name, line=number)
    if finding.file or finding.code in (Code.CROSS_BUILD_LIMIT, Code.DISK_FULL):
        return finding
    return replace(finding, file=file)
