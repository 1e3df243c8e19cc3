"""Checks that the compilers work, and have the headers and libraries that they need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Check, Code, Finding, pass_unless, problem
from kernelwright.base.errors import Failure, require_ok
from kernelwright.building.failed_commands import output_findings
from kernelwright.building.targets import other_version_findings, target_for
from kernelwright.context.model import Context
from kernelwright.diagnose.environment import blame_variables
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine.torch import Torch
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import compiler_words, find_host
from kernelwright.toolchain.model import Toolchain, banner


def host_checks(torch: Torch | None, limit: float) -> Iterator[Check]:
    host = find_host(limit)
    compiler = [host.compiler, *compiler_words()[1:]]
    standard = torch.standard if torch else "-std=c++17"
    command = [*compiler, standard, "-fsyntax-only", "-include", "vector", "-x", "c++", "/dev/null"]
    result = process.run(command, limit=limit)
    fix = "Install a current g++ with its libstdc++ headers, or name one in CXX."
    require_ok(result, Code.HOST_TOOLCHAIN, f"{host.title} cannot compile {standard}", fix)
    yield Check("env.check:host", "pass", f"{host.title} at {host.compiler}")
    built_with = process.run([*compiler, "-print-file-name=libstdc++.so.6"], limit=limit)
    yield _libstdcxx_check(Path(built_with.last_line), torch)
    if torch:
        header = Path(torch.python_include, "Python.h")
        fix = "Install Python's headers (`apt install python3-dev`, `dnf install python3-devel`)."
        missing = Finding(
            Code.HOST_TOOLCHAIN, f"{header} is missing; pybind11 bindings need it.", fix
        )
        yield pass_unless(
            "env.check:python-headers",
            [] if header.is_file() else [missing],
            str(header),
            otherwise="warn",
        )


def toolkit_checks(context: Context, backend: Backend) -> Iterator[Check]:
    # The compiler is worth checking even if --require-gpu is going to fail.
    target = target_for(context, backend, may_lack_gpu=True)
    toolchain, torch = target.toolchain, target.torch
    summary = f"{toolchain.title} at {toolchain.root} ({toolchain.origin})"
    findings = other_version_findings(toolchain, context.settings.rocm)
    check = pass_unless(f"env.check:{backend}", findings, summary, otherwise="warn")
    exact = toolchain.rocm_version
    yield replace(check, details=(f"ROCm {exact}",) if exact else ())
    yield _device_compiler_check(toolchain, target.archs, context.limits.probe)
    headers = [toolchain.root / "include", *(torch.site.glob("nvidia/*/include") if torch else ())]
    folders = [*headers, *toolchain.library_dirs, *(torch.library_dirs if torch else ())]
    absent = [
        part for part in backend.sdk_parts if not any(any(p.glob(f"{part}*")) for p in folders)
    ]
    fix = "Install the toolkit's development packages."
    cause = f"{toolchain.root} lacks {', '.join(absent)}."
    missing = toolchain.missing_parts or Finding(Code.MISSING_SDK_PART, cause, fix)
    complete = "the headers and libraries that torch needs are installed"
    # Only a warning: a project that does not include these still builds.
    yield pass_unless("env.check:sdk", [missing] if absent else [], complete, otherwise="warn")


def _device_compiler_check(toolchain: Toolchain, targets: tuple[str, ...], limit: float) -> Check:
    """Try an empty file, which already needs the device libraries and C++ headers."""
    name = toolchain.compiler.name
    lines = banner(toolchain, limit).splitlines()
    version = next((line for line in lines if re.search(r"clang version|release", line)), name)
    flags = archs.flags(toolchain.backend, targets[:1])
    command = [toolchain.compiler, *flags, "-x", toolchain.backend.language, "/dev/null"]
    # A dry run looks for the libraries, and preprocessing for the headers.
    for options in ([toolchain.backend.dry_run_flag, "-c"], ["-M"]):
        if not (result := process.run([*command, *options], limit=limit, env=toolchain.env)).ok:
            break
    if result.ok:
        return Check(f"env.check:{name}", "pass", version)
    advice = f"Repair or reinstall the toolkit at {toolchain.root}."
    lines = list(clean_lines(result.output.splitlines()))
    findings = output_findings(lines, None, advice, rocm=toolchain.backend is ROCM)
    if not findings:
        raise Failure.of(result, Code.MISSING_SDK_PART, f"{name} does not work", advice)
    return problem(f"env.check:{name}", [blame_variables(each, os.environ) for each in findings])


def _libstdcxx_check(built_with: Path, torch: Torch | None) -> Check:
    """Check that the libstdc++ that torch loads is no older than the compiler's."""
    loaded = next(
        (Path(p) for p in (torch.libraries if torch else ()) if "libstdc++" in p), built_with
    )
    compiled, running = _glibcxx(built_with), _glibcxx(loaded)
    cause = (
        f"torch loads {loaded} (GLIBCXX 3.4.{running}), older than the compiler's 3.4.{compiled}."
    )
    fix = "Update it (in conda: `conda install -c conda-forge libstdcxx-ng`), or use an older CXX."
    findings = [Finding(Code.HOST_TOOLCHAIN, cause, fix)] if running < compiled else []
    return pass_unless(
        "env.check:libstdc++", findings, f"GLIBCXX 3.4.{running} in {loaded}", otherwise="warn"
    )


def _glibcxx(library: Path) -> int:
    data = library.read_bytes() if library.is_file() else b""
    return max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", data)), default=0)
