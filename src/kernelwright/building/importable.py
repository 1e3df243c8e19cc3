"""Withdraws a library when its rebuild fails, so that packages cannot import the stale one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.builder import folders, manifest
from kernelwright.builder.manifest import Manifest
from kernelwright.building.compile import Job
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict

Matcher = Callable[[Path, Manifest], bool]


@contextmanager
def withdrawn_on_failure(
    context: Context, matches: Matcher, *, has_started: bool = False
) -> Iterator[Callable[[Iterable[Check]], Iterator[Check]]]:
    """Withdraw the matching libraries if the block raises, or if a check that it watches fails."""
    seen: list[Check] = []

    def watch(checks: Iterable[Check]) -> Iterator[Check]:
        for check in checks:
            seen.append(check)
            yield check

    try:
        yield watch
    except BaseException as error:
        # A mistyped option says nothing about a library whose build has not started.
        if has_started or not isinstance(error, UsageError) or isinstance(error, NoProject):
            _withdraw(context, matches)
        raise
    if any(apply_strict(check, context.settings).failed for check in seen):
        _withdraw(context, matches)


def is_replaced_by(job: Job, library: Path, found: Manifest) -> bool:
    # A package would load one that was built for other targets, or by another compiler, instead.
    is_substitute = found.name == job.extension.name and found.backend == job.target.backend.name
    return (is_substitute and not found.cross) or library.parent == job.folder


def _withdraw(context: Context, matches: Matcher) -> None:
    """Libraries for another torch stay: this build was not meant to replace them."""
    torch = context.torch()
    with suppress(UsageError):
        for library, found in manifest.built_libraries(context.build_dir, context.root):
            is_for_torch = (found.torch, found.torch_git) == (torch.version, torch.git)
            if is_for_torch and matches(library, found):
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
            cause = f"{own} cannot be written, so the {library.name} in it would still be imported."
            fix = "Make it writable, or set KERNELWRIGHT_BUILD_DIR for the build and its users."
            raise Failure(Finding(Code.FILE_SYSTEM, cause, fix)) from None
