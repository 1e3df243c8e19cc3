"""The emulator as a folder of libraries."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.cache import cache_of, without_shell_characters
from kernelwright.base.files import link
from kernelwright.base.locks import lock_file
from kernelwright.base.stamps import digest
from kernelwright.emulator import stand_ins
from kernelwright.emulator.build import (
    HostBuild,
    Recipe,
    as_emulator_failures,
    as_one_source,
    build_libraries,
    sources_in,
)
from kernelwright.emulator.errors import EmulatorFailed
from kernelwright.toolchain.model import Toolchain

ENGINE = "libkernelwright_emulator.so"
_PARTS = {
    "all_engine.cpp": ("engine", "checks"),
    "all_streams.cpp": ("streams",),
    "all_hunt.cpp": ("hunt",),
    "all_isa.cpp": ("isa/common", "isa/cdna"),
    "all_operations.cpp": ("isa/operations",),
    "all_products.cpp": ("blas/products",),
}
_ENGINE_FLAGS = (
    *("-O3", "-march=native", "-fno-strict-aliasing", "-fno-semantic-interposition"),
    # Each operation must round as the instruction does, and must be free to be vectorised.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
)


@dataclass(frozen=True)
class Runtime:
    # Holds each library under its soname and under the name that programs link with.
    folder: Path
    toolchain: Toolchain

    def supplies(self, soname: str) -> bool:
        return (self.folder / soname).exists()


def prepare_runtime(toolchain: Toolchain, build: HostBuild) -> Runtime:
    """The emulator for this toolchain's programs. It is compiled on first use."""
    with as_emulator_failures():
        recipes = _recipes(toolchain)
        libraries = build_libraries(list(recipes.values()), build)
        folder = cache_of("emulator") / f"runtime-{digest(libraries)}"
        with lock_file(folder / "lock", build.limit, "a build of the emulator"):
            for link_name, library in zip(recipes, libraries, strict=True):
                for name in (link_name, library.name):
                    link(folder / name, Path("..", library.parent.name, library.name))
        os.utime(folder)
    return Runtime(without_shell_characters(folder), toolchain)


def _recipes(toolchain: Toolchain) -> dict[str, Recipe]:
    """Each library's recipe, by the name that programs link with."""
    # Many files are compiled as one source, which takes a third of the time.
    parts = {name: as_one_source(sources_in(*folders)) for name, folders in _PARTS.items()}
    engine = Recipe(ENGINE, list(parts), _ENGINE_FLAGS, ["-ldl"], generated=parts)
    recipes = {ENGINE: engine}
    for stand_in in stand_ins.ALL:
        if recipe := stand_ins.recipe_for(stand_in, toolchain, needs=[engine]):
            recipes[stand_in.link_name] = recipe
    if stand_ins.HIP.link_name not in recipes:
        cause = (
            f"{toolchain.root} lacks {stand_ins.HIP.link_name}, whose exports the emulator copies."
        )
        raise EmulatorFailed(cause, "Install HIP's development files, or choose another toolchain.")
    return recipes
