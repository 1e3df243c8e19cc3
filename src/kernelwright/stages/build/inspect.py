"""build.inspect: shows what a library contains and needs, and whether it would load here."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.backends import BACKENDS, GPU_BACKENDS, ROCM
from kernelwright.binary import elf, linkage, wheel
from kernelwright.binary.device_code import DeviceCode, read_device_code
from kernelwright.builder.manifest import Manifest, built_libraries, is_offered
from kernelwright.checks import (
    Artifact,
    Check,
    Code,
    Finding,
    pass_unless,
    problem,
    skip_for_hardware,
)
from kernelwright.diagnose import skew, symbols
from kernelwright.errors import Failure, UsageError
from kernelwright.files import existing_file
from kernelwright.program import PROGRAM
from kernelwright.registry.declare import stage
from kernelwright.registry.options import TOOLCHAIN, Option
from kernelwright.settings import split_list
from kernelwright.toolchain import archs
from kernelwright.workflow.auto import preferred_backend
from kernelwright.workflow.outcomes import catch_failures
from kernelwright.workflow.run import Run
from kernelwright.workflow.verify import TORCH_LIBRARIES, unmet_findings

_SHOWN_KERNELS = 12
_NAMED_SPILLS = 5
_ABIS = {True: "C++11", False: "pre-C++11", None: "either"}
_LIBRARY = Option("library", Path, "Any library or wheel. Default: the project's newest builds.")
# Not the shared option, whose default is what to build for and would hide the other targets.
_ARCH = Option("arch", list, "Show only these targets, such as gfx942 or MI300X. Default: all.")
_KERNEL = Option("kernel", str, "Show only kernels with this in their name. * stands for any text.")


@dataclass(frozen=True)
class _Subject:
    """A library to inspect."""

    id: str
    path: Path
    # The file that the user has: the library itself, or the wheel that it was unpacked from.
    artifact: Path
    cross: bool = False
    is_withdrawn: bool = False
    # The targets to show. Empty for all.
    archs: tuple[str, ...] = ()


@stage("build.inspect", options=(_LIBRARY, _ARCH, _KERNEL, *TOOLCHAIN))
def inspect(
    run: Run, library: Path | None = None, arch: list[str] | None = None, kernel: str = ""
) -> Iterator[Check]:
    """Show what a library contains and needs."""
    wanted = () if arch is None else _wanted_archs(run, split_list(arch))
    has_match = has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        found = _in_file(library, Path(folder), wanted) if library else _built(run, wanted)
        for each in found:
            if isinstance(each, Check):
                has_failed = True
                yield each
                continue
            for check in catch_failures(each.id, _inspect(each, kernel, run)):
                has_match = has_match or bool(check.data.get("kernels"))
                has_failed = has_failed or (check.failed and check.id == each.id)
                yield check
    if kernel and not has_match and not has_failed:
        cause = f"No AMD kernel has '{kernel}' in its name."
        fix = "Drop --kernel and add --verbose to see all the names."
        yield problem("build.inspect:kernel", [Finding(Code.NO_KERNELS, cause, fix)])


def _wanted_archs(run: Run, names: Sequence[str]) -> tuple[str, ...]:
    implied = next(filter(None, map(archs.backend_of, names)), None)
    backend = run.settings.backend or implied or preferred_backend(run)
    if not backend.is_gpu:
        raise UsageError(f"--arch names GPU targets, so it cannot go with --backend {backend}.")
    try:
        if [name.lower() for name in names] == ["native"]:
            names = [gpu.arch for gpu in run.survey().usable(backend, run.torch_if_usable())]
            if not names:
                raise archs.unknown(backend, "--arch says 'native', but no GPU is usable.")
        return archs.canonical(backend, names, "--arch")
    except Failure as failure:
        finding = failure.finding
        if finding.code != Code.ARCH_UNKNOWN:
            raise
        advice = f"Name targets such as {backend.arch_examples}."
        raise UsageError(f"{finding.cause} {advice}", code=finding.code) from None


def _in_file(library: Path, folder: Path, wanted: Sequence[str]) -> Iterator[_Subject | Check]:
    """The library, or those in a wheel, that have a wanted target; and a failure for any missing."""
    file = existing_file(library, "--library")
    held: set[str] = set()
    for path in wheel.unpack_libraries(file, folder) if wheel.is_wheel(file) else [file]:
        check_id = f"build.inspect:{path.name if path == file else path.relative_to(folder)}"
        own = read_device_code(path).archs if wanted else ()
        held.update(own)
        shown = tuple(arch for each in wanted for arch in archs.serving(own, each))
        if shown or not wanted:
            yield _Subject(check_id, path, file, archs=shown)
    if missing := [each for each in wanted if not archs.serving(held, each)]:
        fix = "Get a build of it for that target, or drop --arch."
        yield _lacks(f"build.inspect:{file.name}:arch", file.name, missing, held, fix)


def _built(run: Run, wanted: Sequence[str]) -> Iterator[_Subject | Check]:
    backend = (archs.backend_of(wanted[0]) or ROCM) if wanted else run.settings.backend
    builds: dict[str, dict[Path, Manifest]] = {}
    for path, manifest in built_libraries(run.build_dir, run.root, with_withdrawn=True):
        if backend in (None, BACKENDS.get(manifest.backend)):
            builds.setdefault(f"{manifest.name}:{manifest.backend}", {})[path] = manifest
    if wanted and not builds:
        cause = f"Nothing is built for {', '.join(wanted)} yet."
        raise Failure(Finding(Code.NOT_BUILT, cause, _build_for(wanted)))
    if not builds:
        raise Failure(
            Finding(Code.NOT_BUILT, "Nothing is built yet.", f"Run `{PROGRAM} build.full`.")
        )
    for name, libraries in builds.items():
        chosen = _newest_for(wanted, libraries)
        for path, shown in chosen.items():
            check_id = f"build.inspect:{name}" + (f":{shown[0]}" if len(chosen) > 1 else "")
            cross, is_withdrawn = libraries[path].cross, not is_offered(path)
            yield _Subject(check_id, path, path, cross, is_withdrawn, tuple(shown))
        held = {arch for manifest in libraries.values() for arch in manifest.archs}
        if missing := [each for each in wanted if not archs.serving(held, each)]:
            fix = _build_for(missing)
            yield _lacks(f"build.inspect:{name}:arch", "What is built", missing, held, fix)


def _newest_for(wanted: Sequence[str], libraries: dict[Path, Manifest]) -> dict[Path, list[str]]:
    """Of one extension's libraries, newest first: those to inspect, with the targets to show."""
    if not wanted:
        return {next(iter(libraries)): []}
    chosen: dict[Path, list[str]] = {}
    for each in wanted:
        for path, manifest in libraries.items():
            if shown := archs.serving(manifest.archs, each):
                chosen.setdefault(path, []).extend(shown)
                break
    return chosen


def _lacks(check_id: str, owner: str, missing: Sequence[str], held: set[str], fix: str) -> Check:
    others = f"It has code for {', '.join(sorted(held))}" if held else "It has no GPU code"
    cause = f"{owner} has no code for {', '.join(missing)}. {others}."
    return problem(check_id, [Finding(Code.ARCH_MISSING, cause, fix)])


def _build_for(targets: Sequence[str]) -> str:
    return f"Run `{PROGRAM} build.full --arch {','.join(targets)}`."


def _inspect(subject: _Subject, pattern: str, run: Run) -> Iterator[Check]:
    # Imported here, since every task imports every stage when it starts.
    from kernelwright.binary import kernel_names
    from kernelwright.diagnose.spills import spill_finding
    from kernelwright.report.kernel_table import kernel_record, kernel_table, worst_first

    path, is_verbose = subject.path, run.settings.verbose
    library, code = elf.read_library(path), read_device_code(path, with_kernels=True)
    targeted = [k for k in code.kernels if not subject.archs or k.arch in subject.archs]
    full_names = linkage.demangle([kernel.name for kernel in targeted], run.limits.probe)
    named = (replace(k, name=name) for k, name in zip(targeted, full_names, strict=True))
    kernels = [kernel for kernel in named if kernel_names.matches(kernel.name, pattern)]
    names, ranked = kernel_names.short_names(full_names), worst_first(kernels)
    details = [
        f"needs: {', '.join(library.needed) or 'nothing'}",
        f"C++ ABI: {_ABIS[library.cxx11_abi]}",
    ]
    if subject.is_withdrawn:
        details.insert(0, "withdrawn: its build failed, or its sources have changed since")
    if pattern:
        details.append(f"--kernel matches {len(kernels):,} of {len(targeted):,}")
    if is_verbose:
        details += kernel_table(ranked, {name: name for name in full_names}, None)
    else:
        details += kernel_table(ranked, names, _SHOWN_KERNELS)
    contains = f"{code.backend} code for {', '.join(code.archs)}" if code.archs else "no GPU code"
    yield Check(
        subject.id,
        "pass",
        f"{path.name} contains {contains}",
        details=tuple(details),
        data={
            "archs": code.archs,
            "needs": library.needed,
            "cxx11_abi": library.cxx11_abi,
            "kernels": [kernel_record(kernel) for kernel in kernels],
        },
        artifacts=(Artifact(subject.artifact, code.backend.name, code.archs, subject.cross),),
    )
    if spilling := [kernel for kernel in ranked if kernel.vgpr_spills or kernel.sgpr_spills]:
        count, total = (len({kernel.name for kernel in each}) for each in (spilling, kernels))
        finding = spill_finding(spilling, names, None if is_verbose else _NAMED_SPILLS)
        summary = f"registers spill in {count:,} of {total:,} kernel{'s' * (total != 1)}"
        yield Check(f"{subject.id}:spills", "warn", summary, (finding,))
    yield _loads_here(f"{subject.id}:loads", library, code, run, cross=subject.cross)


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
