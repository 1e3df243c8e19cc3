"""`--dry`: shows a task with its resolved options, and runs nothing."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any

from kernelwright.base.checks import Check
from kernelwright.base.program import PROGRAM
from kernelwright.base.versions import dotted
from kernelwright.context.archs import named_archs
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import GPU_BACKENDS
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.options import ARCH, Option
from kernelwright.report.wrap import Unbroken


def dry_run(stage: Stage, context: Context, own: Values) -> Check:
    """A skip that shows the command. `auto` stays: resolving it would run the project's script."""
    settings = context.settings
    shared = {
        **settings.options,
        **vars(settings.selection),
        "project": context.root,
        "backend": settings.backend or "auto",
        "rocm": settings.rocm and dotted(settings.rocm),
        "python": context.python,
        "arch": settings.archs,
        "jobs": context.jobs,
        "emulate": settings.emulate,
        "timeout": context.limits.timeout and f"{context.limits.timeout:g}",
        "pytorch_dir": settings.pytorch_dir,
    }
    words = [PROGRAM, stage.name]
    for name, option in stage.options.items():
        if option not in stage.own:
            words += _as_typed(option, shared.get(name))
        else:
            words += _as_typed(option, option.convert(own[name]) if name in own else option.default)
    details: list[str] = [Unbroken(shlex.join(words))]
    if ARCH in stage.shared and settings.archs is None:
        details += _default_targets(context)
    return Check(stage.name, "skip", "not run: --dry", details=tuple(details), stage=stage.name)


def _as_typed(option: Option, value: Any) -> list[str]:
    if option.kind is bool:
        if value is None or value == option.is_on:
            return []
        return [option.flag if value else option.flag.replace("--", "--no-", 1)]
    text = ",".join(map(str, value or ())) if option.kind is list else value
    return [] if text in (None, "") else [f"{option.flag}={text}"]


def _default_targets(context: Context) -> Iterator[str]:
    """Targets from a variable or setting. They are listed apart: --arch also selects a backend."""
    for backend in GPU_BACKENDS:
        configured = context.settings.config.archs_for(backend)
        named = named_archs(backend, None, configured)
        if named and context.settings.backend in (None, backend):
            yield f"{named[1]} sets the targets for {backend}: {','.join(named[0])}"
