"""build.clean: removes the project's output, the shared caches, or torch's leftover locks."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Check
from kernelwright.base.errors import UsageError
from kernelwright.base.text import megabytes
from kernelwright.builder import caches, folders
from kernelwright.context.model import Context
from kernelwright.machine import torch_locks
from kernelwright.machine.torch_locks import lock_finding
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, Option

_OPTIONS = (
    Option("cache", bool, "Empty the shared caches instead. Toolchains stay."),
    Option("locks", bool, "Instead remove the locks that killed builds left in torch's caches."),
    Option("lock", Path, "Remove this one lock of torch's, even if another host might hold it."),
    *COMMON,
)


@stage("build.clean", options=_OPTIONS)
def clean(
    context: Context, cache: bool = False, locks: bool = False, lock: Path | None = None
) -> Iterator[Check]:
    """Remove what the tool made, and nothing else."""
    if cache:
        freed = megabytes(caches.empty())
        yield Check("build.clean:cache", "pass", f"freed {freed} in {cache_dir()}")
    if locks or lock:
        yield from _remove_locks(context.root, lock)
    if not (cache or locks or lock):
        removed = folders.clean(
            context.build_dir, context.root, context.limits.compile, context.progress
        )
        summary = f"removed {len(removed)} folders from {context.build_dir}"
        yield Check("build.clean", "pass", summary if removed else "nothing to remove")


def _remove_locks(root: Path, named: Path | None) -> Iterator[Check]:
    if named and not torch_locks.is_lock_file(named):
        raise UsageError(f"--lock: '{named}' is not a lock of torch's (an empty file named lock).")
    locks = [torch_locks.examine(named.absolute())] if named else torch_locks.find_locks(root)
    for lock in locks:
        check_id = f"build.clean:{lock.path}"
        if lock.state == "live":
            yield Check(check_id, "skip", "kept: a running build holds it")
        elif lock.state == "unknown" and not named:
            summary = "kept: another host or user might hold it"
            yield Check(check_id, "warn", summary, (lock_finding(lock),))
        else:
            lock.path.unlink(missing_ok=True)
            yield Check(check_id, "pass", "removed")
    if not locks:
        yield Check("build.clean:locks", "pass", "there is no lock to remove")
