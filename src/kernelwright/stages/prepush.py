"""check.prepush: compiles what the commits being pushed affect, from a copy of each tip."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.builder import folders, includes
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import missing_sources, planned
from kernelwright.checks import Check, Code, Finding
from kernelwright.errors import NoProject, UsageError
from kernelwright.files import digest, read_text
from kernelwright.machine.torch import find_torch, torch_if_usable
from kernelwright.progress import Progress
from kernelwright.project.model import DESCRIPTIONS, SOURCE_SUFFIXES, Extension, Source, absolute
from kernelwright.project.read import read_project
from kernelwright.project.scripts import may_build
from kernelwright.settings import Settings, read_settings
from kernelwright.stages.compiling import step_check
from kernelwright.stages.git import Git
from kernelwright.stages.outcomes import guarded, verdict
from kernelwright.stages.targets import device_backend, target_for

_TASK = "check.prepush"
# No compiler reads these, so a push of nothing else needs no further look.
_INERT = (".md", ".rst", ".py", ".pyi", ".ipynb", ".yml", ".yaml", ".png", ".jpg", ".svg")
_NEVER_SETTINGS = (".md", ".rst", *SOURCE_SUFFIXES, *includes.HEADER_SUFFIXES)
# These say that this machine cannot check, not that the commit is wrong.
_OF_THE_MACHINE = (
    *(
        Code.NO_TOOLCHAIN,
        Code.NO_TORCH,
        Code.TORCH_IMPORT,
        Code.MISSING_SDK_PART,
        Code.HOST_TOOLCHAIN,
        "git",
    ),
    *(
        Code.CROSS_BUILD_LIMIT,
        Code.DISK_FULL,
        Code.FILE_SYSTEM,
        Code.OUT_OF_MEMORY,
        Code.UNSUPPORTED,
    ),
)


@dataclass(frozen=True)
class _Push:
    name: str
    ours: str
    theirs: str


def prepush(settings: Settings, progress: Progress, remote: str | None = None) -> Iterator[Check]:
    """With `remote`, the refs come on standard input, as git gives them to its hook."""
    venv = settings.root / ".venv/bin/python"
    # pre-commit runs the tool in an environment of its own, which has no torch.
    if "PRE_COMMIT" in os.environ and settings.python == Path(sys.executable) and venv.exists():
        settings = replace(settings, python=venv)
    pushes = _pushes(remote)
    if not pushes:
        yield Check(_TASK, "pass", "nothing is being pushed")
    for push in pushes:
        check_id = f"{_TASK}:{push.name}"
        for check in guarded(check_id, _check_push(check_id, push, remote, settings, progress)):
            yield _excused(check)


def _pushes(remote: str | None) -> list[_Push]:
    if remote is None or sys.stdin.isatty():
        tip = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get(
            "PRE_COMMIT_LOCAL_BRANCH", "HEAD"
        )
        return [_Push(tip, tip, os.environ.get("PRE_COMMIT_FROM_REF", ""))]
    rows = (line.rsplit(" ", 3) for line in os.fsdecode(sys.stdin.buffer.read()).splitlines())
    return [_Push(row[2].split("/", 2)[-1], row[1], row[3]) for row in rows if len(row) == 4]


def _check_push(
    check_id: str, push: _Push, remote: str | None, settings: Settings, progress: Progress
) -> Iterator[Check]:
    git = Git(settings.root, settings.probe_limit)
    if not push.ours.strip("0"):
        yield Check(check_id, "pass", "a deletion has nothing to compile")
        return
    prefix = git("rev-parse", "--show-prefix")
    tip = git.commit(push.ours)
    if tip is None:
        yield Check(check_id, "skip", "not checked: it names no commit")
        return
    changed = git.changed_files(tip, push.theirs, remote)
    if changed is not None and all(_is_inert(name, settings.root) for name in changed):
        yield Check(check_id, "pass", "touches no source")
        return
    home = folders.build_dir(settings) / f"prepush-{digest(settings.root)[:8]}"
    with folders.occupied(home, settings.root, settings.compile_limit, progress):
        git.export(tip, home / "tree")
        root = absolute(home / "tree", prefix)
        try:
            if not root.is_dir():
                raise NoProject
            pushed = read_settings({**settings.options, "project": str(root)})
            pushed = replace(pushed, python=settings.python, output=home / "build")
            yield from _check_tree(check_id, changed, pushed, progress)
        except NoProject:
            yield Check(check_id, "skip", "not checked: this commit holds no extension")
        except UsageError as error:
            cause = str(error).replace(f"{root}/", "")
            yield verdict(
                check_id, [Finding(Code.BAD_SETTINGS, cause, "Correct it, and commit.")], ""
            )


def _is_inert(name: str, root: Path) -> bool:
    return name.endswith(_INERT) and not _may_describe(name, root)


def _may_describe(name: str, root: Path) -> bool:
    """A build script may take its sources and flags from a module, or a file that it names."""
    if name in DESCRIPTIONS or name.endswith(_NEVER_SETTINGS):
        return name in DESCRIPTIONS
    scripts = filter(may_build, (root / "setup.py", root / "build.py"))
    return any(name.endswith(".py") or Path(name).name in read_text(s) for s in scripts)


def _check_tree(
    check_id: str, changed: Sequence[str] | None, settings: Settings, progress: Progress
) -> Iterator[Check]:
    first = device_backend(settings, torch_if_usable(settings))
    project = read_project(settings, first)
    default = [first if project.has_device_code else "cpu"]
    for backend in (project.backends or default) if settings.backend == "auto" else [first]:
        backend_id = f"{check_id}:{backend}"
        yield from guarded(
            backend_id, _check_backend(backend_id, backend, changed, settings, progress)
        )


def _check_backend(
    check_id: str,
    backend: str,
    changed: Sequence[str] | None,
    settings: Settings,
    progress: Progress,
) -> Iterator[Check]:
    project = read_project(settings, backend)
    if project.faults:
        yield verdict(f"{check_id}:project", project.faults, "")
    for extension in project.extensions:
        if missing := missing_sources(extension):
            yield verdict(check_id, missing, "")
        elif affected := affected_sources(extension, changed):
            target = target_for(backend, settings, find_torch(settings), extension.archs)
            with planned(extension, target, settings, progress) as plan:
                steps = [step for step in plan.compiles if step.source in affected]
                for outcome in execute(plan, steps, settings, progress):
                    yield step_check(f"{check_id}:{outcome.step.label}", plan, outcome)
        else:
            yield Check(check_id, "pass", f"affects no source of {extension.name}")


def affected_sources(extension: Extension, changed: Sequence[str] | None) -> set[Source]:
    if changed is None or any(_may_describe(name, extension.root) for name in changed):
        return set(extension.sources)
    found = includes.scan(extension)
    paths = {absolute(extension.root, name) for name in changed}
    # A deleted header is reached by nothing any more, but whatever still names it is broken.
    deleted = {path.name for path in paths if not path.exists()}
    touched = {
        path
        for path, text in found.texts.items()
        if paths & {path, path.resolve(), *path.parents} or any(name in text for name in deleted)
    }
    return {source for source in extension.sources if found.reach(source.path) & touched}


def _excused(check: Check) -> Check:
    if check.status == "timeout":
        return replace(check, summary=f"not checked: {check.summary}")
    if check.failed and check.findings and all(f.code in _OF_THE_MACHINE for f in check.findings):
        return replace(check, status="skip", summary=f"not checked: {check.findings[0].cause}")
    return check
