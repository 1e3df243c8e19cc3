"""Whether a failure is the commit's fault, which refuses the push, or this machine's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.project.model import SOURCE_SUFFIXES
from kernelwright.project.read import DESCRIPTIONS
from kernelwright.project.sources import sources_under

# Lists the files that the push changes, or gives None if any may have. Only a failure needs them.
ChangedFiles = Callable[[], Sequence[str] | None]

_NOT_INSTALLED = (Code.MISSING_SDK_PART, Code.HOST_TOOLCHAIN, Code.UNSUPPORTED)
_MACHINE_FAULTS = (
    *_NOT_INSTALLED,
    *(Code.NO_TOOLCHAIN, Code.NO_TORCH, Code.TORCH_IMPORT, Code.GIT, Code.CROSS_BUILD_LIMIT),
    *(Code.NO_TRITON, Code.DISK_FULL, Code.FILE_SYSTEM, Code.OUT_OF_MEMORY),
)


def excuse_machine_faults(check: Check) -> Check:
    """Let the push through if this machine cannot check it. A time limit still refuses it."""
    if check.status == "fail" and check.findings and all(map(_is_machine_fault, check.findings)):
        return replace(check, status="skip", summary=f"not checked: {check.findings[0].cause}")
    return check


def _is_machine_fault(finding: Finding) -> bool:
    # With a file, this code is for a header that the commit names, and no torch here has.
    is_unknown_header = finding.code == Code.CROSS_BUILD_LIMIT and finding.file
    # A user's code is a plain string, and is never excused, even if it is spelt like one of ours.
    is_ours = isinstance(finding.code, Code)
    return is_ours and finding.code in _MACHINE_FAULTS and not is_unknown_header


def blame_deletion(finding: Finding, root: Path, changed: ChangedFiles) -> Finding:
    """A header that the push itself removed is not a part that this machine lacks."""
    if not (finding.header and finding.code in _NOT_INSTALLED):
        return finding
    # A submodule is named by its folder alone.
    endings = (f"/{finding.header}", f"/{finding.header.partition('/')[0]}")
    for name in changed() or ():
        if f"/{name}".endswith(endings) and (
            (root / name).is_symlink() or not (root / name).exists()
        ):
            cause = (
                f"The header {finding.header} was not found, and this push moves or deletes {name}."
            )
            fix = "Restore it, or remove the include."
            return replace(finding, code=Code.MISSING_HEADER, cause=cause, fix=fix)
    return finding


def has_lost_its_extension(root: Path, changed: Sequence[str] | None) -> bool:
    """Whether a commit without an extension has lost it by mistake: its sources are still there.

    A branch of web pages may have sources too, but nothing in it says that they are built.
    """
    touched = [n for n in changed or () if Path(n).suffix in SOURCE_SUFFIXES or n in DESCRIPTIONS]
    if any((root / name).exists() for name in DESCRIPTIONS):
        is_suspect = changed is None or bool(touched)
    else:
        is_suspect = not all((root / name).exists() for name in touched)
    return is_suspect and any(path.suffix in SOURCE_SUFFIXES for path in sources_under([root]))
