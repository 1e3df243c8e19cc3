"""Builds the `cuda` device for an installed torch."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.errors import Failure
from kernelwright.base.text import read_if_present
from kernelwright.binary.elf import Library
from kernelwright.binary.linkage import demangle, unmet_needs
from kernelwright.builder.hipify.translate import overlay_for
from kernelwright.cpp.lexer import without_comments
from kernelwright.diagnose.symbols import needs_gpu_torch
from kernelwright.emulator.build import (
    HostBuild,
    Recipe,
    as_one_source,
    build_libraries,
    sources_in,
)
from kernelwright.emulator.errors import EmulatorFailed, NotEmulated
from kernelwright.emulator.runtime import ENGINE, Runtime
from kernelwright.machine.torch import Torch

OLDEST, NEWEST = (2, 9), (2, 14)
_PURE_VIRTUAL = re.compile(r"virtual\s+((?:(?!virtual)[^;])+?\)(?:\s*const)?)\s*=\s*0;")


@dataclass(frozen=True)
class EmulatedTorch:
    torch: Torch
    library: Path
    hip_version: str
    # What torch_lists.py has read, and what it has to tell the user.
    lists: str = ""
    notes: tuple[str, ...] = ()

    def lacks(self, symbols: Iterable[str]) -> list[str]:
        """Those undefined symbols, mangled, that a ROCm build of torch has and the device has not.

        A CUDA build has many of them too, but its functions would call NVIDIA's runtime.
        """
        asking = Library(self.library, (), (), dict.fromkeys(symbols, ""), (), {})
        folders = [self.library.parent, *self.torch.library_dirs]
        unmet = unmet_needs(asking, folders, [self.library.name]).symbols
        names = zip(unmet, demangle(unmet), strict=True)
        return [symbol for symbol, name in names if needs_gpu_torch(name)]


def require_usable(torch: Torch) -> None:
    """Raise NotEmulated, without compiling anything, for a torch that cannot have the device."""
    if torch.hip:
        cause = f"The emulator cannot run in {torch.title}, whose own kernels need an AMD GPU."
        raise NotEmulated(cause, _another_torch(torch))
    if torch.release < OLDEST:
        cause = f"The emulator needs torch 2.9 or later, and this is {torch.title}."
        raise NotEmulated(cause, _another_torch(torch))


def prepare_torch(torch: Torch, runtime: Runtime, build: HostBuild) -> EmulatedTorch:
    """The device for a CPU or CUDA build of torch. It is compiled on first use."""
    require_usable(torch)
    try:
        recipe = _recipe(torch, runtime, overlay_for(torch, build.limit))
        [library] = build_libraries([recipe], build)
    except Failure as failure:
        refusal: NotEmulated = EmulatorFailed(failure.finding.cause, failure.finding.fix)
        if torch.release > NEWEST:
            refusal = NotEmulated(failure.finding.cause, _another_torch(torch))
        refusal.log = failure.log
        raise refusal from None
    return EmulatedTorch(torch, library, runtime.toolchain.version)


def _another_torch(torch: Torch) -> str:
    wanted = "torch=={}.{}.*".format(*min(max(torch.release, OLDEST), NEWEST))
    venv = "build/emulated"
    return (
        f"Install a CPU or CUDA build beside it, with `python3 -m venv {venv} && {venv}/bin/pip "
        f"install '{wanted}' numpy pytest setuptools`, and add `--python {venv}/bin/python`."
    )


def _recipe(torch: Torch, runtime: Runtime, overlay: Path) -> Recipe:
    """It is compiled with an extension's headers and flags, so that their symbols agree."""
    include, toolchain = torch.include, runtime.toolchain
    folders = (overlay, include, include / "torch/csrc/api/include", toolchain.root / "include")
    whole = "torch/whole.cpp"
    return Recipe(
        "libkernelwright_torch_device.so",
        sources=[whole],
        flags=[
            *("-O0", "-w", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
            *torch.hip_flags,
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.cxx11_abi)}",
            *(f"-I{folder}" for folder in folders),
        ],
        link_flags=[
            *(f"-L{runtime.folder}", "-lamdhip64", f"-l:{ENGINE}"),
            *(f"-L{torch.folder / 'lib'}", "-lc10", "-ltorch_cpu"),
        ],
        generated={
            whole: as_one_source(sources_in("torch")),
            "torch/refused_allocator_functions.h": _refusals(
                read_if_present(overlay / "c10/hip/HIPCachingAllocator.h")
            ),
        },
        outside=(torch.identity, toolchain.version),
    )


def _refusals(header: str) -> str:
    """A definition of each pure virtual function in the header, which says that it is lacking."""
    body = 'emulator::device::refuse(std::string("the caching allocator\'s ") + __func__);'
    functions = _PURE_VIRTUAL.findall(without_comments(header))
    return "".join(f"{' '.join(function.split())} {{ {body} }}\n" for function in functions)
