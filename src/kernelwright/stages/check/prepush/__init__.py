"""check.prepush: checks a copy of each commit that is being pushed.

hooks.install writes the git hook that calls it. For each ref:

    commits.py      reads the ref, and exports its tip to a folder under build/
    build.py        compiles and links the copy. Objects are kept, so only what changed is compiled
    local_files.py  refuses a build that needs a file which only this machine has
    blame.py        lets the push through if the fault is this machine's

Then the commit's own `prepush` stages run.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.stamps import digest
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.settings import read_settings
from kernelwright.project.model import absolute
from kernelwright.registry.call import call_stage
from kernelwright.registry.declare import built_in_stages, stage
from kernelwright.registry.options import ARCH, EMULATE, JOBS, NO_PCH, TOOLCHAIN, Option
from kernelwright.registry.project_stages import project_stages
from kernelwright.stages.check.prepush import blame
from kernelwright.stages.check.prepush.build import build_pushed
from kernelwright.stages.check.prepush.commits import Push, Repository, read_pushes
from kernelwright.stages.check.prepush.local_files import Checkout

_REMOTE = Option(
    "remote", str, "For git's hook: read the refs being pushed to this remote from standard input."
)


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
    pushes = read_pushes(remote)
    if not pushes:
        yield Check(context.stage, "pass", "nothing is being pushed")
    for push in pushes:
        check_id = f"{context.stage}:{push.name}"
        checks = catch_failures(check_id, _check_push(context, check_id, push))
        yield from map(blame.excuse_machine_faults, checks)


def _check_push(context: Context, check_id: str, push: Push) -> Iterator[Check]:
    if not push.ours.strip("0"):
        yield Check(check_id, "pass", "a deletion has nothing to compile")
        return
    repository = Repository.around(context.root, context.limits.probe)
    tip = repository.commit(push.ours)
    if tip is None:
        summary = "not checked: this ref does not point to a commit"
        yield Check(check_id, "skip", summary, skip_reason="not-applicable")
        return
    changed = cache(partial(repository.changed_files, push, tip))
    home = context.build_dir / f"prepush-{digest(context.root)[:8]}"
    with folders.lock_folder(home, context.root, context.limits.compile, context.progress):
        # The copy keeps the folder's name, since that is an extension's default name.
        tree = home / "commit" / context.root.name
        repository.export(tip, tree)
        root = absolute(tree, repository.prefix)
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
            checkout = Checkout(tree.resolve(), home.resolve(), repository.worktrees())
            yield from map(pushed.at_origins, _build(pushed, check_id, changed, checkout))
            yield from _run_stages(pushed, check_id)
        except UsageError as error:
            cause = str(error).replace(f"{root}/", "")
            yield problem(check_id, [Finding(Code.BAD_SETTINGS, cause, "Correct it, and commit.")])


def _build(
    pushed: Context, check_id: str, changed: blame.ChangedFiles, checkout: Checkout
) -> Iterator[Check]:
    try:
        yield from catch_failures(check_id, build_pushed(pushed, check_id, changed, checkout))
    except NoProject as error:
        cause = str(error).replace(str(pushed.root), "This commit")
        if blame.has_lost_its_extension(pushed.root, changed()):
            yield problem(
                check_id, [Finding(Code.MISSING_SOURCE, cause, "Correct it, and commit.")]
            )
        elif pushed.python_kernels.are_written_out:
            yield replace(_no_extension(check_id), summary=f"not checked: {cause}")
        else:
            yield _no_extension(check_id)


def _no_extension(check_id: str) -> Check:
    summary = "not checked: this commit holds no extension and no Triton kernel"
    return Check(check_id, "skip", summary, skip_reason="not-applicable")


def _run_stages(pushed: Context, check_id: str) -> Iterator[Check]:
    def in_push(checks: Iterable[Check]) -> Iterator[Check]:
        return (replace(check, id=f"{check_id}:{check.id}") for check in checks)

    stages, failed = project_stages(pushed)
    yield from in_push(failed)
    for each in (*built_in_stages("prepush"), *(s for s in stages if "prepush" in s.part_of)):
        stage_id = f"{check_id}:{each.name}"
        # A failure or a missing project ends this stage, but not the later ones.
        try:
            yield from catch_failures(stage_id, in_push(call_stage(each, pushed)))
        except NoProject:
            yield _no_extension(stage_id)
