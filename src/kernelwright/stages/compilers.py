"""The part of env.check that looks at the compilers, and the files that they need."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Check, Code, Finding
from kernelwright.diagnose.logs.findings import findings_in
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.source_faults import Knowledge
from kernelwright.errors import Failure
from kernelwright.files import read_text
from kernelwright.machine.torch import Torch
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import verdict
from kernelwright.stages.targets import configured_target, nearest_version_findings
from kernelwright.toolchain import archs
from kernelwright.toolchain.host import compiler_words, find_host
from kernelwright.toolchain.model import Toolchain, banner

# What torch's own GPU headers include, and what a link needs.
_PARTS = {
    "rocm": (
        *(
            "hip/hip_runtime.h",
            "hipblas/hipblas.h",
            "hipblaslt/hipblaslt.h",
            "hipsparse/hipsparse.h",
        ),
        *("hipsolver/hipsolver.h", "hipcub/hipcub.hpp", "thrust/complex.h"),
        *("libamdhip64.so", "libhipblaslt.so"),
    ),
    "cuda": ("cuda_runtime.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h", "libcudart.so"),
}


def host_checks(torch: Torch | None, settings: Settings) -> Iterator[Check]:
    host = find_host(settings.probe_limit)
    compiler = [host.compiler, *compiler_words()[1:]]
    standard = torch.standard if torch else "-std=c++17"
    command = [*compiler, standard, "-fsyntax-only", "-include", "vector", "-x", "c++", "/dev/null"]
    result = process.run(command, limit=settings.probe_limit)
    if not result.ok:
        fix = "Install a current g++ with its libstdc++ headers, or name one in CXX."
        raise Failure.of(
            result, Code.HOST_TOOLCHAIN, f"{host.title} cannot compile {standard}", fix
        )
    yield Check("env.check:host", "pass", f"{host.title} at {host.compiler}")
    built_with = process.run(
        [*compiler, "-print-file-name=libstdc++.so.6"], limit=settings.probe_limit
    )
    yield _libstdcxx_check(Path(built_with.last_line), torch)
    if torch:
        header = Path(torch.python_include, "Python.h")
        fix = "Install Python's headers (`apt install python3-dev`, `dnf install python3-devel`)."
        missing = Finding(
            Code.HOST_TOOLCHAIN, f"{header} is missing; pybind11 bindings need it.", fix
        )
        yield verdict(
            "env.check:python-headers", [] if header.is_file() else [missing], str(header), "warn"
        )


def toolkit_checks(backend: str, torch: Torch | None, settings: Settings) -> Iterator[Check]:
    target = configured_target(backend, replace(settings, require_gpu=False), torch)
    toolchain = target.toolchain
    stack = read_text(toolchain.root / ".info/version").strip()
    summary = f"{toolchain.title}{f', ROCm {stack}' if stack else ''} at {toolchain.root}"
    findings = nearest_version_findings(toolchain, settings) if backend == "rocm" else []
    yield verdict(f"env.check:{backend}", findings, f"{summary} ({toolchain.origin})", "warn")
    yield _device_compiler_check(toolchain, target.archs, settings)
    headers = [toolchain.root / "include", *(torch.site.glob("nvidia/*/include") if torch else ())]
    places = [*headers, *toolchain.library_dirs, *(torch.library_dirs if torch else ())]
    absent = [part for part in _PARTS[backend] if not any(any(p.glob(f"{part}*")) for p in places)]
    fix = "Install the toolkit's development packages (with AMD's pip SDK, `rocm[devel]`)."
    missing = Finding(Code.MISSING_SDK_PART, f"{toolchain.root} lacks {', '.join(absent)}.", fix)
    fine = "the headers and libraries that torch's own need are there"
    # Only a project that includes them fails, so this alone does not.
    yield verdict("env.check:sdk", [missing] if absent else [], fine, "warn")


def _device_compiler_check(
    toolchain: Toolchain, targets: tuple[str, ...], settings: Settings
) -> Check:
    """Even an empty file needs the device libraries and the host's C++ headers."""
    name = toolchain.compiler.name
    lines = banner(toolchain, settings.probe_limit).splitlines()
    version = next((line for line in lines if re.search(r"clang version|release", line)), name)
    language = "hip" if toolchain.backend == "rocm" else "cu"
    flags = archs.flags(toolchain.backend, targets[:1])
    command = [toolchain.compiler, *flags, "-M", "-x", language, "/dev/null"]
    result = process.run(command, limit=settings.probe_limit, env=toolchain.env)
    if result.ok:
        return Check(f"env.check:{name}", "pass", version)
    advice = f"Repair or reinstall the toolkit at {toolchain.root}."
    known = Knowledge(rocm=toolchain.backend == "rocm")
    findings = findings_in(clean_lines(result.output.splitlines()), known, lambda *_: None, advice)
    if not findings:
        raise Failure.of(result, Code.MISSING_SDK_PART, f"{name} does not work", advice)
    return verdict(f"env.check:{name}", findings, "")


def _libstdcxx_check(built_with: Path, torch: Torch | None) -> Check:
    """An extension is compiled against one libstdc++, and loaded into whichever torch brought."""
    loaded = next(
        (Path(p) for p in (torch.libraries if torch else ()) if "libstdc++" in p), built_with
    )
    compiled, running = _glibcxx(built_with), _glibcxx(loaded)
    cause = (
        f"torch loads {loaded} (GLIBCXX 3.4.{running}), older than the compiler's 3.4.{compiled}."
    )
    fix = "Update it (in conda: `conda install -c conda-forge libstdcxx-ng`), or use an older CXX."
    findings = [Finding(Code.HOST_TOOLCHAIN, cause, fix)] if running < compiled else []
    return verdict("env.check:libstdc++", findings, f"GLIBCXX 3.4.{running} in {loaded}", "warn")


def _glibcxx(library: Path) -> int:
    data = library.read_bytes() if library.is_file() else b""
    return max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", data)), default=0)
