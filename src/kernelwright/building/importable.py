"""Takes a library off offer when its build fails, so that no package goes on loading it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure, UsageError
from kernelwright.builder import folders, manifest
from kernelwright.builder.manifest import Manifest
from kernelwright.builder.plan import folder_for
from kernelwright.building.compile import Job
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict


def fails(context: Context, check: Check) -> bool:
    return apply_strict(check, context.settings).failed


def withdrawing(context: Context, job: Job, checks: Iterator[Check]) -> Iterator[Check]:
    """Yield a job's checks. If one fails, or they are interrupted, withdraw its library."""
    name, target = job.extension.name, job.target
    folder = folder_for(name, target, context.build_dir, context.root)

    def is_concerned(library: Path, found: Manifest) -> bool:
        # A package would load one for other targets, or from another compiler, in its place.
        is_rival = (found.name, found.backend, found.cross) == (name, target.backend.name, False)
        return is_rival or library.parent == folder

    is_sound = False
    try:
        has_failed = False
        for check in checks:
            has_failed |= fails(context, check)
            yield check
        is_sound = not has_failed
    finally:
        if not is_sound:
            withdraw(context, is_concerned)


def withdraw(context: Context, is_concerned: Callable[[Path, Manifest], bool]) -> None:
    """Libraries for another torch stay: this build was not meant to replace them."""
    torch = context.torch()
    with suppress(UsageError):
        for library, found in manifest.built_libraries(context.build_dir, context.root):
            is_for_torch = (found.torch, found.torch_git) == (torch.version, torch.git)
            if is_for_torch and is_concerned(library, found):
                manifest.withdraw(library)


def require_replaceable(context: Context) -> None:
    """Fail if the build has moved to the cache, while packages still find an older library."""
    own = folders.own_build_dir(context.root)
    if context.output or not folders.has_moved_to_cache(context.root):
        return
    for library, _ in manifest.built_libraries(own, context.root):
        try:
            manifest.withdraw(library)
        except OSError:
            cause = f"{own} cannot be written, so the {library.name} in it would stay on offer."
            fix = (
                "Make it writable. Or set KERNELWRIGHT_BUILD_DIR, for the build and for its users."
            )
            raise Failure(Finding(Code.FILE_SYSTEM, cause, fix)) from None
