"""The end of a build: the library's targets, its symbols, and its results where it can run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import (
    Artifact,
    Check,
    Code,
    Finding,
    pass_unless,
    problem,
    with_targets_not_run,
)
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove
from kernelwright.base.program import PROGRAM
from kernelwright.base.results import Result
from kernelwright.base.text import read_if_present
from kernelwright.binary import elf, linkage
from kernelwright.builder.target import Target
from kernelwright.building.compile import Job
from kernelwright.context.model import Context
from kernelwright.devices.choose import (
    LIBRARY_VARIABLE,
    Device,
    NoDevice,
    device_for_target,
    has_kernels,
    would_emulate,
)
from kernelwright.devices.run_checks import run_check, with_warnings
from kernelwright.diagnose import symbols
from kernelwright.knowledge.backends import ROCM
from kernelwright.toolchain import hipblas

_LOAD_LIBRARY = Path(__file__).with_name("child") / "load_library.py"
# Every process that has imported torch has these loaded, even if a library does not name them.
TORCH_LIBRARIES = ("libtorch_global_deps.so", "libstdc++.so.6")
# A ROCm build loads these too, so an extension may call them and not link with them.
_ROCM_TORCH_LIBRARIES = (hipblas.LINK_NAME, "libhipblaslt.so")
_MAX_SYMBOLS = 8
_MAX_PRINTED = 40


@dataclass(frozen=True)
class _Raised:
    """The exception that ended the script, if one did."""

    # Its type and its message's first line. The output ends with the last, which may say little.
    headline: str = ""
    # The script's own.
    line: int | None = None


def verify(job: Job, artifact: Artifact) -> Iterator[Check]:
    static = static_checks(job, artifact)
    yield from static
    if any(check.failed for check in static):
        skip = Check(job.id("run"), "skip", "compiled, not run: it would not load")
        yield with_targets_not_run(skip, artifact.archs)
    else:
        yield _run_check(job, artifact)


def static_checks(job: Job, artifact: Artifact) -> list[Check]:
    """Whether the library would load, as far as reading it can tell."""
    library, limit = elf.read_library(artifact.path), job.context.limits.probe
    checks = [_targets_check(job, artifact)] if job.target.backend.is_gpu else []
    checks.append(symbols_check(job.id("symbols"), job.target, library, limit))
    return [*checks, *_module_checks(job, library)]


def _targets_check(job: Job, artifact: Artifact) -> Check:
    def plain(arch: str) -> str:
        return arch.partition(":")[0].rstrip("af") if "_" in arch else arch.partition(":")[0]

    held = ", ".join(artifact.archs)
    missing = [arch for arch in job.target.archs if plain(arch) not in map(plain, artifact.archs)]
    if not artifact.archs:
        # clang writes no bundle for a file without kernels, as when all of it calls hipBLASLt.
        return Check(job.id("targets"), "pass", "no source has a kernel, so there is no GPU code")
    cause = f"{artifact.path.name} has code for {held}, but none for {', '.join(missing)}."
    fix = "Remove the target flags from the project's own flags, and use --arch instead."
    findings = [Finding(Code.ARCH_MISSING, cause, fix)] if missing else []
    return pass_unless(job.id("targets"), findings, f"the binary has code for {held}")


def symbols_check(check_id: str, target: Target, library: elf.Library, limit: float) -> Check:
    folders = [*(target.torch.library_dirs if target.torch else ()), *target.toolchain.library_dirs]
    uses_blas = any("hipblas" in name for name in (*library.needed, *library.undefined))
    if uses_blas and (stub := hipblas.link_stub(target.toolchain, target.host, limit)):
        folders.append(stub.parent)
    loaded = (*TORCH_LIBRARIES, *(_ROCM_TORCH_LIBRARIES if uses_blas and target.cross else ()))
    unmet = linkage.unmet_needs(library, folders, loaded)
    names = linkage.demangle(unmet.symbols, limit)
    deferred = [name for name in names if target.cross and symbols.needs_gpu_torch(name)]
    findings = unmet_findings(unmet, [name for name in names if name not in deferred])
    summary = f"{len(library.undefined) - len(deferred)} imported symbols resolve"
    summary += f"; {len(deferred)} more need a {target.backend} build of torch" if deferred else ""
    return pass_unless(check_id, findings, summary)


def _module_checks(job: Job, library: elf.Library) -> Iterator[Check]:
    """Check that the library defines the module that Python would import from it."""
    name, is_imported = job.extension.module, job.extension.is_imported
    defined = library.defined if is_imported is not False else ()
    modules = [symbol.removeprefix("PyInit_") for symbol in defined if symbol.startswith("PyInit_")]
    if name not in modules and (modules or is_imported):
        cause = f"Python would import {name}, but it defines {', '.join(modules) or 'no module'}."
        fix = (
            "Write `PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)`, or give `load` "
            "`is_python_module=False` if it only registers ops."
        )
        if "TORCH_EXTENSION_NAME" in modules:
            fix = f"Add TORCH_EXTENSION_NAME={name} to its `target_compile_definitions`."
        yield problem(job.id("module"), [Finding(Code.UNDEFINED_SYMBOL, cause, fix)])


def unmet_findings(unmet: linkage.Unmet, undefined: list[str]) -> list[Finding]:
    # A missing library would account for any number of symbols.
    shown = [] if unmet.libraries else undefined[:_MAX_SYMBOLS]
    return [
        *(symbols.explain_library(n, unmet.other_versions.get(n)) for n in unmet.libraries),
        *(symbols.explain_version(*each) for each in unmet.versions.items()),
        *(symbols.explain_undefined(name, unmet.found) for name in shown),
    ]


def require_script(script: Path, root: Path) -> None:
    if not script.is_file():
        cause = f"The verify script {os.path.relpath(script, root)} does not exist."
        fix = "Correct `verify` in [tool.kernelwright]."
        raise Failure(Finding(Code.MISSING_SOURCE, cause, fix))


def _run_check(job: Job, artifact: Artifact) -> Check:
    context, log = job.context, job.folder / "logs/verify.log"
    check_id, target, script = job.id("run"), job.target, job.extension.verify
    if script:
        require_script(script, context.root)
    has_code = has_kernels(context, artifact)
    is_emulated = would_emulate(context, target.backend, target.torch, has_code=has_code)
    if script is None and target.backend is ROCM and is_emulated:
        advice = f"`{PROGRAM} test.run` runs its tests on the emulator"
        reason = f"the project sets no `verify` script; {advice}"
        return NoDevice(reason, built=artifact.archs).check(check_id)
    device = device_for_target(context, target, [artifact.path], has_code=has_code)
    device = replace(device, built=artifact.archs)
    if isinstance(device, NoDevice):
        return device.check(check_id)
    env = {LIBRARY_VARIABLE: str(artifact.path), "PYTHONDONTWRITEBYTECODE": "1"}
    start = partial(device.run, limit=context.limits.probe, cwd=context.root, env=env, log=log)

    def has_launched(result: Result) -> bool:
        return not (artifact.archs and result.emulation) or bool(result.emulation.kernels)

    return run_script(check_id, context, script, device, log, start, has_launched)


def run_script(
    check_id: str,
    context: Context,
    script: Path | None,
    device: Device,
    log: Path,
    start: Callable[[list[object]], Result],
    has_launched: Callable[[Result], bool],
) -> Check:
    """The check for a `verify` script. `start` runs a command on `device`, and writes `log`."""
    remove(end := log.with_suffix(".end"))
    request = {"script": script, "end": end}
    result = start([*process.child_command(context.python, _LOAD_LIBRARY, request)])
    if result.ok and not end.exists():
        said = "It did not reach its end. Look for a call of `exit` in host code."
        result = replace(result, code=1, output=f"{result.output}\n{said}")
    raised = _Raised(**json.loads(read_if_present(end) or "{}"))
    if not (result.ok or result.last_line.endswith(raised.headline)):
        result = replace(result, output=f"{result.output}\n{raised.headline}")
    summary = f"ran on {device.description}: {result.last_line or 'its check passed'}"
    if script is None:
        summary = "loads; no op was run, since the project sets no `verify` script"
        result = replace(result, targets_not_run=tuple(device.built))
    file = os.path.relpath(script, context.root) if script else None
    check = _at_line(run_check(check_id, result, summary, file), file, raised.line)
    if check.status == "fail" and not (result.emulation and result.emulation.was_stopped):
        check = _with_triton_failure(check, result, context)
    if result.ok and not (check.failed or has_launched(result)):
        reason = "`verify` launched no kernel; it should put its tensors on KERNELWRIGHT_DEVICE"
        if result.emulation and result.emulation.module_kernels:
            reason = "`verify` launched no kernel of the extension, only some that Python compiles"
        skip = NoDevice(reason, built=device.built).check(check_id, "loaded, not run")
        check = replace(skip, log=log, findings=check.findings)
    return replace(check, details=_printed(result)) if result.emulation else check


def _with_triton_failure(check: Check, result: Result, context: Context) -> Check:
    # Loading the rules for logs would slow the start of every task.
    from kernelwright.building.triton_failures import triton_failure

    found = triton_failure(context, result.output)
    return with_warnings(replace(check, findings=(found,)), result) if found else check


def _at_line(check: Check, file: str | None, line: int | None) -> Check:
    """The check, with this line in each finding that names the file alone."""
    findings = (replace(f, line=line) if f.location == file else f for f in check.findings)
    return replace(check, findings=tuple(findings))


def _printed(result: Result) -> tuple[str, ...]:
    """What the script and its kernels printed, up to any error. A pass quotes the last line."""
    before_error = re.split(r"^(?:Traceback \(|emulator: )", result.output, flags=re.MULTILINE)[0]
    lines = before_error.strip().splitlines()[: -1 if result.ok else None]
    rest = [f"... and more in {result.log}"] if len(lines) > _MAX_PRINTED else []
    return (*(line[:400] for line in lines[:_MAX_PRINTED]), *rest)
