"""Prepares the emulator for some AMD code, and runs a program on it."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.process import Environment
from kernelwright.base.results import Emulation, Result
from kernelwright.binary import elf, linkage
from kernelwright.context.model import Context
from kernelwright.diagnose import hangs
from kernelwright.emulator import waivers
from kernelwright.emulator.build import HostBuild
from kernelwright.emulator.decode import llvm_program
from kernelwright.emulator.errors import NotEmulated
from kernelwright.emulator.findings import NOT_EMULATED_FIX, findings_for
from kernelwright.emulator.hunt.explain import explain
from kernelwright.emulator.hunt.model import read_failures
from kernelwright.emulator.run_folder import run_folder
from kernelwright.emulator.runtime import Runtime, prepare_runtime
from kernelwright.emulator.source_lines import LineFinder
from kernelwright.emulator.torch_lists import with_lists
from kernelwright.emulator.torch_setup import EmulatedTorch, prepare_torch, require_usable
from kernelwright.knowledge.backends import CPU, ROCM
from kernelwright.knowledge.gpu_targets import DEFAULT, EMULATED
from kernelwright.machine.gpus import in_family
from kernelwright.machine.torch import Torch

_ROCM_LIBRARY = re.compile(r"lib(amd|hip|hsa|roc|rccl|MIOpen|migraphx)")
# A kernel is stopped this many seconds before the time limit, so that it can say where it is.
_TIME_TO_REPORT = 3.0


@dataclass(frozen=True)
class Emulator:
    arch: str
    runtime: Runtime
    torch: EmulatedTorch | None
    # Read only once a program has ended, so its owner may add to it until then.
    libraries: Sequence[Path]
    # Whether its own limits fail a check. Otherwise they are skips.
    is_required: bool
    context: Context

    def require(self, library: Path) -> None:
        """Raise NotEmulated if a program on this emulator could not even load the library."""
        needs = elf.read_library(library)
        _require_libraries(needs, self.runtime)
        if self.torch and (lacking := self.torch.lacks(needs.undefined)):
            names = ", ".join(linkage.demangle(lacking[:3], self.context.limits.probe))
            cause = f"{library.name} needs {names}, which the emulator's torch device lacks."
            raise NotEmulated(cause, NOT_EMULATED_FIX)

    def run(
        self,
        start: Callable[[Environment], Result],
        env: Environment,
        limit: float,
        extra_time: Path | None = None,
    ) -> Result:
        """Call `start` with the emulator's variables, and add what it recorded to the result."""
        deadline = 0 if math.isinf(limit) else time.time() + limit - min(_TIME_TO_REPORT, limit / 5)
        symbolizer = llvm_program(self.runtime.toolchain, "llvm-symbolizer")
        finder = LineFinder(self.context.root, tuple(symbolizer), tuple(self.libraries))
        with run_folder(
            self.runtime,
            self.arch,
            self.torch,
            deadline=deadline,
            extra_time=extra_time,
            project=self.context.root,
            waiver_reader=waivers.command(finder),
        ) as folder:
            result = start(folder.environment(env))
            records, failures = folder.records(), read_failures(folder.failures)
        found, probe = records.faults, self.context.limits.probe
        places = {place for fault in found for place in fault.places}
        lines = finder.find(places, self.libraries, probe)
        faults = findings_for([f for f in found if not (f.is_limit or f.is_warning)], lines, probe)
        warnings = findings_for([each for each in found if each.is_warning], lines, probe)
        limits = findings_for([each for each in found if each.is_limit], lines, probe)
        codes = {each.code for each in found if each.is_limit}
        if result.timed_out and Code.TIMEOUT not in codes:
            limits.append(_out_of_time(result))
        # A script leaves a record however it ends.
        failures = [each for each in failures if each.test or result.code]
        own = {library.resolve() for library in self.libraries}
        ran = {name for name, library in records.kernels if library.resolve() in own}
        emulation = Emulation(
            arch=self.arch,
            faults=tuple(faults),
            warnings=tuple(warnings),
            limits=tuple(limits),
            notes=(*records.notes, *(self.torch.notes if self.torch else ())),
            kernels=len(ran),
            module_kernels=len(records.module_kernels),
            is_required=self.is_required,
            only_lacks_features=codes <= {Code.NOT_EMULATED} and not result.timed_out,
            explanations=explain(failures, finder, self.libraries, probe),
        )
        return replace(result, emulation=emulation)


def prepare_emulator(
    context: Context,
    archs: Sequence[str],
    torch: Torch | None,
    libraries: Sequence[Path],
    *,
    is_required: bool,
) -> Emulator:
    """The emulator for these libraries. Raises NotEmulated if it could not even load them."""
    arch = _choose_arch(archs, context.settings.selection.family)
    if torch:
        # First, so that the runtime is not compiled for nothing.
        require_usable(torch)
    toolchain, host = context.toolchain(ROCM), context.toolchain(CPU)
    build = HostBuild(host, context.jobs, context.limits.compile, context.progress)
    runtime = prepare_runtime(toolchain, build)
    device = with_lists(prepare_torch(torch, runtime, build), runtime, build) if torch else None
    emulator = Emulator(arch, runtime, device, libraries, is_required, context)
    for library in libraries:
        emulator.require(library)
    return emulator


def _choose_arch(built: Sequence[str], family: str) -> str:
    names = [arch.partition(":")[0] for arch in built]
    for arch in EMULATED:
        if arch in names and in_family(arch, family):
            return arch
    wanted = f", of which --family asks for {family}" if family else ""
    emulated = ", ".join(EMULATED)
    cause = f"The emulator runs {emulated}, but the code is for {', '.join(built)}{wanted}."
    raise NotEmulated(cause, f"Build for one of those too, as with --arch {DEFAULT}.")


def _require_libraries(library: elf.Library, runtime: Runtime) -> None:
    for name in library.needed:
        # A distribution's ROCm shares its folder with every other library, so the name counts too.
        is_rocm = any((folder / name).exists() for folder in runtime.toolchain.library_dirs)
        if is_rocm and _ROCM_LIBRARY.match(name) and not runtime.supplies(name):
            cause = f"{library.path.name} needs {name}, which the emulator does not stand in for."
            raise NotEmulated(cause, NOT_EMULATED_FIX)


def _out_of_time(result: Result) -> Finding:
    """The finding for a time limit that was reached outside any kernel."""
    fix = "Use smaller sizes where KERNELWRIGHT_EMULATED is set, or raise --timeout."
    return replace(hangs.explain_timeout(result), fix=fix)
