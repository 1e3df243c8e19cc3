"""build.inspect: shows what a library contains and needs, and whether it would load here."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import (
    Artifact,
    Check,
    Code,
    Finding,
    pass_unless,
    problem,
    skip_for_hardware,
)
from kernelwright.base.errors import Failure
from kernelwright.binary import elf, linkage
from kernelwright.binary.device_code import DeviceCode, read_device_code
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.settings import split_list
from kernelwright.devices.verify import TORCH_LIBRARIES, unmet_findings
from kernelwright.diagnose import skew, symbols
from kernelwright.knowledge.backends import GPU_BACKENDS
from kernelwright.registry.declare import stage
from kernelwright.registry.options import TOOLCHAIN, Option
from kernelwright.stages.build.inspect.libraries import (
    Inspected,
    among_builds,
    in_file,
    wanted_archs,
)

_SHOWN_KERNELS = 12
_NAMED_SPILLS = 5
_ABIS = {True: "C++11", False: "pre-C++11", None: "either"}
_LIBRARY = Option("library", Path, "Any library or wheel. Default: the project's newest builds.")
# Not the shared option, whose default is what to build for and would hide the other targets.
_ARCH = Option("arch", list, "Show only these targets, such as gfx942 or MI300X. Default: all.")
_KERNEL = Option("kernel", str, "Show only kernels with this in their name. * stands for any text.")


@stage("build.inspect", options=(_LIBRARY, _ARCH, _KERNEL, *TOOLCHAIN))
def inspect(
    context: Context, library: Path | None = None, arch: list[str] | None = None, kernel: str = ""
) -> Iterator[Check]:
    """Show what a library contains and needs."""
    wanted = () if arch is None else wanted_archs(context, split_list(arch))
    has_match = has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        found = in_file(library, Path(folder), wanted) if library else among_builds(context, wanted)
        for each in found:
            if isinstance(each, Check):
                has_failed = True
                yield each
                continue
            for check in catch_failures(each.id, _inspect(each, kernel, context)):
                has_match = has_match or bool(check.data.get("kernels"))
                has_failed = has_failed or (check.failed and check.id == each.id)
                yield check
    if kernel and not has_match and not has_failed:
        cause = f"No AMD kernel has '{kernel}' in its name."
        fix = "Drop --kernel and add --verbose to see all the names."
        yield problem("build.inspect:kernel", [Finding(Code.NO_KERNELS, cause, fix)])


def _inspect(subject: Inspected, pattern: str, context: Context) -> Iterator[Check]:
    # Imported here, since every task imports every stage when it starts.
    from kernelwright.binary import kernel_names
    from kernelwright.diagnose.spills import spill_finding
    from kernelwright.stages.build.inspect.kernel_table import (
        kernel_record,
        kernel_table,
        worst_first,
    )

    path, is_verbose = subject.path, context.settings.verbose
    library, code = elf.read_library(path), read_device_code(path, with_kernels=True)
    targeted = [k for k in code.kernels if not subject.archs or k.arch in subject.archs]
    full_names = linkage.demangle([kernel.name for kernel in targeted], context.limits.probe)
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
    yield _loads_here(f"{subject.id}:loads", library, code, context, cross=subject.cross)


def _loads_here(
    check_id: str, library: elf.Library, code: DeviceCode, context: Context, *, cross: bool
) -> Check:
    torch = context.torch()
    search_path = torch.library_dirs
    # This torch cannot load it. Resolve the runtime's symbols anyway, so that only torch's remain.
    for backend in GPU_BACKENDS:
        is_needed = any(
            name.startswith(f"lib{backend.runtime_library}.") for name in library.needed
        )
        if (is_needed or backend is code.backend) and not torch.can_load(backend):
            with suppress(Failure):
                search_path += context.toolchain(backend).library_dirs
    unmet = linkage.unmet_needs(library, search_path, TORCH_LIBRARIES)
    lacking = linkage.demangle(unmet.symbols, context.limits.probe)
    if cross and torch.backend != code.backend:
        check = skip_for_hardware(check_id, f"a cross build, which {torch.title} cannot load")
    else:
        findings = [
            *_mismatches(context, library, code),
            *unmet_findings(unmet, lacking),
        ]
        check = pass_unless(check_id, findings, f"loads here, with {torch.title}")
        if findings:
            check = replace(check, summary=f"does not load here: {check.summary}")
    details = [f"this torch lacks: {name}" for name in lacking if symbols.is_torch_symbol(name)]
    shown = tuple(details if context.settings.verbose else details[:_SHOWN_KERNELS])
    return replace(check, details=shown, data={"undefined": lacking})


def _mismatches(context: Context, library: elf.Library, code: DeviceCode) -> Iterator[Finding]:
    torch, limit = context.torch(), context.limits.probe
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
    visible = context.survey().usable(code.backend, torch) if code.archs else []
    mismatches = [
        *skew.against_library(torch, library),
        *skew.against_gpus("It", code.archs, visible),
    ]
    yield from (mismatch.finding for mismatch in mismatches if mismatch.fatal)
