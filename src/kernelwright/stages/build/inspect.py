"""build.inspect: shows what a library contains and needs, and whether it would load here."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from kernelwright.backends import BACKENDS, GPU_BACKENDS
from kernelwright.binary import elf, linkage, wheel
from kernelwright.binary.device_code import DeviceCode, Kernel, read_device_code
from kernelwright.builder.manifest import built_libraries, is_offered
from kernelwright.checks import Artifact, Check, Code, Finding, pass_unless, skip_for_hardware
from kernelwright.diagnose import skew, symbols
from kernelwright.errors import Failure
from kernelwright.files import existing_file
from kernelwright.program import PROGRAM
from kernelwright.registry.declare import stage
from kernelwright.registry.options import TOOLCHAIN, Option
from kernelwright.workflow.outcomes import catch_failures
from kernelwright.workflow.run import Run
from kernelwright.workflow.verify import TORCH_LIBRARIES, unmet_findings

_SHOWN_KERNELS = 12
_ABIS = {True: "C++11", False: "pre-C++11", None: "either"}
_LIBRARY = Option("library", Path, "Any library or wheel. Default: the project's newest builds.")


@stage("build.inspect", options=(_LIBRARY, *TOOLCHAIN))
def inspect(run: Run, library: Path | None = None) -> Iterator[Check]:
    """Show what a library contains and needs."""
    if library is None:
        yield from _inspect_built(run)
        return
    path = existing_file(library, "--library")
    with tempfile.TemporaryDirectory() as folder:
        for each in wheel.unpack_libraries(path, Path(folder)) if wheel.is_wheel(path) else [path]:
            check_id = f"build.inspect:{each.name if each == path else each.relative_to(folder)}"
            for check in catch_failures(check_id, _inspect(check_id, each, run, cross=False)):
                # The unpacked files are temporary, so report the wheel as the artifact.
                yield replace(
                    check, artifacts=tuple(replace(a, path=path) for a in check.artifacts)
                )


def _inspect_built(run: Run) -> Iterator[Check]:
    newest: dict[str, tuple[Path, bool]] = {}
    for path, manifest in built_libraries(run.build_dir, run.root, with_withdrawn=True):
        if run.settings.backend in (None, BACKENDS.get(manifest.backend)):
            newest.setdefault(f"{manifest.name}:{manifest.backend}", (path, manifest.cross))
    if not newest:
        raise Failure(
            Finding(Code.NOT_BUILT, "Nothing is built yet.", f"Run `{PROGRAM} build.full`.")
        )
    for name, (path, cross) in newest.items():
        check_id = f"build.inspect:{name}"
        for check in catch_failures(check_id, _inspect(check_id, path, run, cross=cross)):
            if check.id == check_id and not is_offered(path):
                note = "withdrawn: its build failed, or its sources have changed since"
                check = replace(check, details=(note, *check.details))
            yield check


def _inspect(check_id: str, path: Path, run: Run, *, cross: bool) -> Iterator[Check]:
    library, code = elf.read_library(path), read_device_code(path, with_kernels=True)
    names = linkage.demangle([kernel.name for kernel in code.kernels], run.limits.probe)
    kernels = [replace(kernel, name=name) for kernel, name in zip(code.kernels, names, strict=True)]
    contains = f"{code.backend} code for {', '.join(code.archs)}" if code.archs else "no GPU code"
    yield Check(
        check_id,
        "pass",
        f"{path.name} contains {contains}",
        details=(
            f"needs: {', '.join(library.needed) or 'nothing'}",
            f"C++ ABI: {_ABIS[library.cxx11_abi]}",
            *_kernel_table(kernels, None if run.settings.verbose else _SHOWN_KERNELS),
        ),
        data={
            "archs": code.archs,
            "needs": library.needed,
            "cxx11_abi": library.cxx11_abi,
            "kernels": [asdict(kernel) for kernel in kernels],
        },
        artifacts=(Artifact(path, code.backend.name, code.archs, cross),),
    )
    yield _loads_here(f"{check_id}:loads", library, code, run, cross=cross)


def _kernel_table(kernels: list[Kernel], most: int | None) -> Iterator[str]:
    if kernels:
        yield "target    VGPR AGPR SGPR spills scratch    LDS wave  kernel"
    worst_first = sorted(kernels, key=lambda k: (-k.vgpr_spills - k.sgpr_spills, -k.vgprs))
    for k in worst_first[:most]:
        name = re.sub(r"^void |\(anonymous namespace\)::", "", k.name)
        yield (
            f"{k.arch:9} {k.vgprs:4} {k.agprs:4} {k.sgprs:4} {k.vgpr_spills + k.sgpr_spills:6} "
            f"{k.scratch:7} {k.lds:6} {k.wavefront:4}  {name[:90]}"
        )
    if most and len(kernels) > most:
        yield f"and {len(kernels) - most} more kernels; --verbose shows all"


def _loads_here(
    check_id: str, library: elf.Library, code: DeviceCode, run: Run, *, cross: bool
) -> Check:
    torch = run.torch()
    search_path = torch.library_dirs
    # This torch cannot load it. Resolve the runtime's symbols anyway, so that only torch's remain.
    for backend in GPU_BACKENDS:
        is_needed = any(
            name.startswith(f"lib{backend.runtime_library}.") for name in library.needed
        )
        if (is_needed or backend is code.backend) and not torch.can_load(backend):
            with suppress(Failure):
                search_path += run.toolchain(backend).library_dirs
    unmet = linkage.unmet_needs(library, search_path, TORCH_LIBRARIES)
    lacking = linkage.demangle(unmet.symbols, run.limits.probe)
    if cross and torch.backend != code.backend:
        check = skip_for_hardware(check_id, f"a cross build, which {torch.title} cannot load")
    else:
        findings = [
            *_mismatches(run, library, code),
            *unmet_findings(unmet, lacking),
        ]
        check = pass_unless(check_id, findings, f"loads here, with {torch.title}")
        if findings:
            check = replace(check, summary=f"does not load here: {check.summary}")
    details = [f"this torch lacks: {name}" for name in lacking if symbols.is_torch_symbol(name)]
    shown = tuple(details if run.settings.verbose else details[:_SHOWN_KERNELS])
    return replace(check, details=shown, data={"undefined": lacking})


def _mismatches(run: Run, library: elf.Library, code: DeviceCode) -> Iterator[Finding]:
    torch, limit = run.torch(), run.limits.probe
    rebuild = "Rebuild it with this torch, or install the torch that it was built for."
    if not torch.can_load(code.backend):
        yield Finding(
            Code.WRONG_TORCH, f"It contains {code.backend} code; this is {torch.title}.", rebuild
        )
        return
    tag = re.search(r"\.cpython-\w+", library.path.name)
    other_python = "Use the Python that it was built for, or rebuild it."
    if tag and not torch.module_suffix.startswith(f"{tag[0]}-"):
        cause = f"It is for {tag[0][1:]}, but this Python imports *{torch.module_suffix}."
        yield Finding(Code.WRONG_PYTHON, cause, other_python)
    elif lacking := linkage.lacking_in_python(library, torch.python, limit):
        yield Finding(
            Code.WRONG_PYTHON, f"This Python lacks {', '.join(lacking[:5])}.", other_python
        )
    visible = run.survey().usable(code.backend, torch) if code.archs else []
    mismatches = [
        *skew.against_library(torch, library),
        *skew.against_gpus("It", code.archs, visible),
    ]
    yield from (mismatch.finding for mismatch in mismatches if mismatch.fatal)
