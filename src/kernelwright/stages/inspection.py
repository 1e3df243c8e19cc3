"""build.inspect: what a library holds and needs, and whether it would load here."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from kernelwright.binary import elf, linkage, wheel
from kernelwright.binary.device_code import DeviceCode, Kernel, read_device_code
from kernelwright.builder.manifest import built_libraries
from kernelwright.checks import Artifact, Check, Code, Finding
from kernelwright.diagnose import skew, symbols
from kernelwright.errors import Failure
from kernelwright.machine.torch import Torch, find_torch
from kernelwright.program import PROGRAM
from kernelwright.progress import Progress
from kernelwright.settings import Settings, existing_file
from kernelwright.stages.outcomes import guarded, lacking_hardware, verdict
from kernelwright.stages.placement import usable_gpus
from kernelwright.stages.targets import toolchain_for
from kernelwright.stages.verify import TORCH_LIBRARIES, unmet_findings

_SHOWN_KERNELS = 12
_ABIS = {True: "C++11", False: "pre-C++11", None: "either"}


def inspect(settings: Settings, progress: Progress, library: str | None = None) -> Iterator[Check]:
    """Show what a library holds and needs, without running it."""
    if library is None:
        yield from _inspect_built(settings)
        return
    path = existing_file(library, "--library")
    with tempfile.TemporaryDirectory() as folder:
        for each in wheel.unpack_libraries(path, Path(folder)) if wheel.is_wheel(path) else [path]:
            check_id = f"build.inspect:{each.name if each == path else each.relative_to(folder)}"
            for check in guarded(check_id, _inspect(check_id, each, settings, cross=False)):
                # What was unpacked is gone afterwards, so the artifact is the wheel.
                yield replace(
                    check, artifacts=tuple(replace(a, path=path) for a in check.artifacts)
                )


def _inspect_built(settings: Settings) -> Iterator[Check]:
    newest: dict[str, tuple[Path, bool]] = {}
    for path, manifest in built_libraries(settings):
        if settings.backend in ("auto", manifest.backend):
            newest.setdefault(f"{manifest.name}:{manifest.backend}", (path, manifest.cross))
    if not newest:
        raise Failure(
            Finding(Code.NOT_BUILT, "Nothing is built yet.", f"Run `{PROGRAM} build.full`.")
        )
    for name, (path, cross) in newest.items():
        check_id = f"build.inspect:{name}"
        yield from guarded(check_id, _inspect(check_id, path, settings, cross=cross))


def _inspect(check_id: str, path: Path, settings: Settings, *, cross: bool) -> Iterator[Check]:
    library, code = elf.read_library(path), read_device_code(path, with_kernels=True)
    names = linkage.demangle([kernel.name for kernel in code.kernels], settings.probe_limit)
    kernels = [replace(kernel, name=name) for kernel, name in zip(code.kernels, names, strict=True)]
    holds = f"{code.backend} code for {', '.join(code.archs)}" if code.archs else "no GPU code"
    yield Check(
        check_id,
        "pass",
        f"{path.name} holds {holds}",
        details=(
            f"needs: {', '.join(library.needed) or 'nothing'}",
            f"C++ ABI: {_ABIS[library.cxx11_abi]}",
            *_kernel_table(kernels, None if settings.verbose else _SHOWN_KERNELS),
        ),
        data={
            "archs": code.archs,
            "needs": library.needed,
            "cxx11_abi": library.cxx11_abi,
            "kernels": [asdict(kernel) for kernel in kernels],
        },
        artifacts=(Artifact(path, code.backend, code.archs, cross),),
    )
    yield _loads_here(f"{check_id}:loads", library, code, settings, cross=cross)


def _kernel_table(kernels: list[Kernel], most: int | None) -> Iterator[str]:
    if kernels:
        yield "target    VGPR AGPR SGPR spills scratch    LDS wave  kernel"
    hungriest = sorted(kernels, key=lambda k: (-k.vgpr_spills - k.sgpr_spills, -k.vgprs))
    for k in hungriest[:most]:
        name = re.sub(r"^void |\(anonymous namespace\)::", "", k.name)
        yield (
            f"{k.arch:9} {k.vgprs:4} {k.agprs:4} {k.sgprs:4} {k.vgpr_spills + k.sgpr_spills:6} "
            f"{k.scratch:7} {k.lds:6} {k.wavefront:4}  {name[:90]}"
        )
    if most and len(kernels) > most:
        yield f"and {len(kernels) - most} more kernels; --verbose shows all"


def _loads_here(
    check_id: str, library: elf.Library, code: DeviceCode, settings: Settings, *, cross: bool
) -> Check:
    torch = find_torch(settings)
    folders = torch.library_dirs
    # It cannot load anyway; with the runtime's symbols accounted for, torch's stand out.
    if code.backend not in ("cpu", torch.backend):
        with suppress(Failure):
            folders += toolchain_for(code.backend, settings, torch).library_dirs
    unmet = linkage.unmet_needs(library, folders, TORCH_LIBRARIES)
    lacking = linkage.demangle(unmet.symbols, settings.probe_limit)
    if cross and torch.backend != code.backend:
        check = lacking_hardware(check_id, f"does not load here: cross-built beside {torch.title}")
    else:
        findings = [*_mismatches(library, code, torch, settings), *unmet_findings(unmet, lacking)]
        check = verdict(check_id, findings, f"loads here, with {torch.title}")
        if findings:
            check = replace(check, summary=f"does not load here: {check.summary}")
    details = [f"this torch lacks: {name}" for name in lacking if symbols.is_torch_symbol(name)]
    shown = tuple(details if settings.verbose else details[:_SHOWN_KERNELS])
    return replace(check, details=shown, data={"undefined": lacking})


def _mismatches(
    library: elf.Library, code: DeviceCode, torch: Torch, settings: Settings
) -> Iterator[Finding]:
    rebuild = "Rebuild it with this torch, or install the torch that it was built for."
    if code.backend not in ("cpu", torch.backend):
        yield Finding(
            Code.WRONG_TORCH, f"It holds {code.backend} code; this is {torch.title}.", rebuild
        )
        return
    tag = re.search(r"\.cpython-\w+", library.path.name)
    other_python = "Use the Python that it was built for, or rebuild it."
    if tag and not torch.module_suffix.startswith(f"{tag[0]}-"):
        cause = f"It is for {tag[0][1:]}, but this Python imports *{torch.module_suffix}."
        yield Finding(Code.WRONG_PYTHON, cause, other_python)
    elif lacking := linkage.lacking_in_python(library, torch.python, settings.probe_limit):
        yield Finding(
            Code.WRONG_PYTHON, f"This Python lacks {', '.join(lacking[:5])}.", other_python
        )
    visible = usable_gpus(code.backend, torch, settings) if code.archs else []
    mismatches = [
        *skew.against_library(torch, library),
        *skew.against_gpus("It", code.archs, visible),
    ]
    yield from (mismatch.finding for mismatch in mismatches if mismatch.fatal)
