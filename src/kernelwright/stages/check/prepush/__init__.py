"""check.prepush: checks a copy of each commit that is being pushed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.stamps import digest
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.settings import read_settings
from kernelwright.machine.git import Change, Git
from kernelwright.project.model import SOURCE_SUFFIXES, absolute
from kernelwright.project.read import DESCRIPTIONS
from kernelwright.project.sources import sources_under
from kernelwright.registry.call import call_stage
from kernelwright.registry.declare import built_in_stages, stage
from kernelwright.registry.options import ARCH, EMULATE, JOBS, NO_PCH, TOOLCHAIN, Option
from kernelwright.registry.project_stages import project_stages
from kernelwright.stages.check.prepush.build import build_pushed
from kernelwright.stages.check.prepush.local_files import Checkout

_REMOTE = Option(
    "remote", str, "For git's hook: read the refs being pushed to this remote from standard input."
)
# These findings mean that this machine cannot check the commit, not that the commit is wrong.
_MACHINE_FAULTS = (
    *(Code.NO_TOOLCHAIN, Code.NO_TORCH, Code.TORCH_IMPORT, Code.MISSING_SDK_PART, Code.GIT),
    *(Code.HOST_TOOLCHAIN, Code.CROSS_BUILD_LIMIT, Code.DISK_FULL, Code.FILE_SYSTEM),
    *(Code.OUT_OF_MEMORY, Code.UNSUPPORTED),
)


@dataclass(frozen=True)
class _Push:
    name: str
    ours: str
    theirs: str


# A pushed commit has its own settings, so those of the working tree are not read.
@stage(
    "check.prepush",
    options=(_REMOTE, *TOOLCHAIN, ARCH, JOBS, NO_PCH, EMULATE),
    reads_pyproject=False,
)
def prepush(context: Context, remote: str | None = None) -> Iterator[Check]:
    """Build and link the unpushed commits, and run the project's pre-push stages."""
    venv = context.root / ".venv/bin/python"
    # pre-commit runs the tool in an environment of its own, which has no torch.
    if "PRE_COMMIT" in os.environ and context.python == Path(sys.executable) and venv.exists():
        context = replace(context, settings=replace(context.settings, python=venv))
    pushes = _pushes(remote)
    if not pushes:
        yield Check(context.stage, "pass", "nothing is being pushed")
    for push in pushes:
        check_id = f"{context.stage}:{push.name}"
        for check in catch_failures(check_id, _check_push(context, check_id, push, remote)):
            yield _excuse_machine_faults(check)


def _pushes(remote: str | None) -> list[_Push]:
    if remote is None or sys.stdin.isatty():
        tip = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get(
            "PRE_COMMIT_LOCAL_BRANCH", "HEAD"
        )
        return [_Push(tip, tip, os.environ.get("PRE_COMMIT_FROM_REF", ""))]
    rows = (line.rsplit(" ", 3) for line in os.fsdecode(sys.stdin.buffer.read()).splitlines())
    return [_Push(row[2].split("/", 2)[-1], row[1], row[3]) for row in rows if len(row) == 4]


def _check_push(
    context: Context, check_id: str, push: _Push, remote: str | None
) -> Iterator[Check]:
    git = Git(context.root, context.limits.probe)
    if not push.ours.strip("0"):
        yield Check(check_id, "pass", "a deletion has nothing to compile")
        return
    # The prefix is asked for first, since that fails outside a repository.
    prefix, tip = git.prefix, git.commit(push.ours)
    if tip is None:
        summary = "not checked: this ref does not point to a commit"
        yield Check(check_id, "skip", summary, skip_reason="not-applicable")
        return
    changes = git.changes(tip, push.theirs, remote)
    home = context.build_dir / f"prepush-{digest(context.root)[:8]}"
    with folders.lock_folder(home, context.root, context.limits.compile, context.progress):
        # The copy keeps the folder's name, since that is an extension's default name.
        tree = home / "commit" / context.root.name
        git.export(tip, tree)
        root = absolute(tree, prefix)
        if not root.is_dir():
            yield _no_extension(check_id)
            return
        try:
            options = {
                **context.settings.options,
                "project": str(root),
                "python": str(context.python),
            }
            settings = read_settings(options)
            pushed = Context(
                settings, context.progress, context.stage, output=home / "build", copy=tree
            )
            checkout = Checkout(tree.resolve(), home.resolve(), git.worktrees())
            yield from map(pushed.at_origins, _build(pushed, check_id, changes, checkout))
            yield from _run_stages(pushed, check_id)
        except UsageError as error:
            cause = str(error).replace(f"{root}/", "")
            yield problem(check_id, [Finding(Code.BAD_SETTINGS, cause, "Correct it, and commit.")])


def _build(
    pushed: Context, check_id: str, changes: Sequence[Change] | None, checkout: Checkout
) -> Iterator[Check]:
    try:
        yield from catch_failures(check_id, build_pushed(pushed, check_id, changes, checkout))
    except NoProject as error:
        if _has_lost_its_extension(pushed.root, changes):
            cause = str(error).replace(str(pushed.root), "This commit")
            yield problem(
                check_id, [Finding(Code.MISSING_SOURCE, cause, "Correct it, and commit.")]
            )
        else:
            yield _no_extension(check_id)


def _has_lost_its_extension(root: Path, changes: Sequence[Change] | None) -> bool:
    """With sources still there, it was more likely lost than taken out.

    A branch of web pages may have sources too, but nothing in it says that they are built.
    """
    names = (Path(change.name) for change in changes or ())
    touched = [n for n in names if n.suffix in SOURCE_SUFFIXES or str(n) in DESCRIPTIONS]
    if any((root / name).exists() for name in DESCRIPTIONS):
        is_suspect = changes is None or bool(touched)
    else:
        is_suspect = not all((root / name).exists() for name in touched)
    return is_suspect and any(path.suffix in SOURCE_SUFFIXES for path in sources_under([root]))


def _failures_as_checks(check_id: str, checks: Iterator[Check]) -> Iterator[Check]:
    """Yield the checks. A failure or a missing project ends them, but not the later stages."""
    try:
        yield from catch_failures(check_id, checks)
    except NoProject:
        yield _no_extension(check_id)


def _no_extension(check_id: str) -> Check:
    return Check(
        check_id,
        "skip",
        "not checked: this commit holds no extension",
        skip_reason="not-applicable",
    )


def _run_stages(pushed: Context, check_id: str) -> Iterator[Check]:
    def in_push(checks: Iterable[Check]) -> Iterator[Check]:
        return (replace(check, id=f"{check_id}:{check.id}") for check in checks)

    stages, failed = project_stages(pushed)
    yield from in_push(failed)
    for each in (*built_in_stages("prepush"), *(s for s in stages if "prepush" in s.part_of)):
        yield from _failures_as_checks(f"{check_id}:{each.name}", in_push(call_stage(each, pushed)))


def _excuse_machine_faults(check: Check) -> Check:
    """Let the push through if this machine cannot check it. A time limit still refuses it."""
    if check.status == "timeout":
        return check
    # A user's code is a plain string, and is never excused, even if it is spelt like one of ours.
    excused = [isinstance(f.code, Code) and _is_machine_fault(f) for f in check.findings]
    if check.failed and excused and all(excused):
        return replace(check, status="skip", summary=f"not checked: {check.findings[0].cause}")
    return check


def _is_machine_fault(finding: Finding) -> bool:
    # With a file, this code is for a header that the commit names, and no torch here has.
    is_unknown_header = finding.code == Code.CROSS_BUILD_LIMIT and finding.file
    return finding.code in _MACHINE_FAULTS and not is_unknown_header
