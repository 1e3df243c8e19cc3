"""The GPU targets that a run is for: those that are named, else those of its GPUs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from kernelwright.base.errors import Failure
from kernelwright.context.model import Context
from kernelwright.context.settings import split_list
from kernelwright.knowledge.backends import Backend
from kernelwright.machine import gpus
from kernelwright.toolchain import archs

# Names of targets, and the option, variable or setting that gives them.
_Named = tuple[Sequence[str], str]


def named_archs(
    backend: Backend, option: Sequence[str] | None, project_archs: Sequence[str]
) -> _Named | None:
    """The targets that --arch, torch's variable or the project names, and which of them does."""
    if option is not None:
        return tuple(option), "--arch"
    if os.environ.get(backend.arch_variable):
        return split_list(os.environ[backend.arch_variable]), backend.arch_variable
    return (tuple(project_archs), "The project") if project_archs else None


def archs_for_script(context: Context, backend: Backend) -> tuple[str, ...]:
    """The targets that a build script is given, in the order named. Empty for the default.

    A name that is no target is left out here, and reported by the build.
    """
    option = [n for n in context.settings.archs or () if archs.backend_of(n) in (backend, None)]
    configured = context.settings.config.archs_for(backend)
    named = named_archs(backend, option or None, configured) if backend.is_gpu else None
    found: list[str] = []
    for name in named[0] if named else ():
        with suppress(Failure):
            if name.lower() == "native":
                found += choose_archs(context, backend, ((name,), "--arch"))
            for plain in archs.plain_names(name):
                # `sm_90` comes before its PTX, `compute_90`.
                found += reversed(archs.canonical(backend, [plain], "--arch"))
    return tuple(dict.fromkeys(found))


def choose_archs(context: Context, backend: Backend, named: _Named | None) -> tuple[str, ...]:
    """The named targets in their usual spelling, else those of the GPUs, else the default."""
    if named and [name.lower() for name in named[0]] != ["native"]:
        return archs.canonical(backend, *named)
    usable = context.survey().usable(backend, context.torch_if_usable())
    family = context.settings.selection.family
    present = [gpu.arch for gpu in usable if gpus.in_family(gpu.arch, family)]
    if named and not present:
        raise archs.unknown(backend, f"{named[1]} says 'native', but no GPU is usable.")
    return archs.canonical(backend, present or backend.default_archs, "The GPU's driver")
