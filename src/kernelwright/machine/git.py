"""Reads pushed commits from git, without touching the working tree or its index."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove, write_if_changed
from kernelwright.base.results import Result

# Git sets these for a hook. They would point every git command at the user's working tree.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# A command line has a limit.
_NAMES_AT_ONCE = 500
_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.fsmonitor", "core.splitIndex", "submodule.recurse")


@dataclass(frozen=True)
class Change:
    # Relative to the project.
    name: str
    # False if the file was added or deleted, or its mode or kind changed.
    is_edit: bool


@dataclass(frozen=True)
class Git:
    folder: Path
    limit: float

    def attempt(self, *words: object, **env: str) -> Result:
        variables = {**dict.fromkeys(HOOK_VARIABLES), "GIT_LFS_SKIP_SMUDGE": "1", **env}
        command = ["git", "-C", self.folder, *words]
        return process.run(command, limit=self.limit, env=variables, with_errors=False)

    def __call__(self, *words: object, **env: str) -> str:
        result = self.attempt(*words, **env)
        if not result.ok:
            fix = f"Run `{shlex.join(result.argv)}` to see why."
            raise Failure.of(result, Code.GIT, f"git failed in {self.folder}", fix)
        return result.output.removesuffix("\n")

    @cached_property
    def _top_and_common(self) -> tuple[Path, Path]:
        """The top of the working tree, and git's own folder that all worktrees share."""
        top, _, common = self("rev-parse", "--show-toplevel", "--git-common-dir").rpartition("\n")
        return Path(top), (self.folder / common).resolve()

    @cached_property
    def prefix(self) -> str:
        """This folder's name from the top of the working tree."""
        return os.path.relpath(self.folder.resolve(), self._top_and_common[0])

    def worktrees(self) -> list[Path]:
        """The real path of each working tree of the repository."""
        lines = self("worktree", "list", "--porcelain").split("\n")
        listed = (Path(line.partition(" ")[2]) for line in lines if line.startswith("worktree "))
        return [path.resolve() for path in (self._top_and_common[0], *listed)]

    def commit(self, name: str) -> str | None:
        """The commit that a name or tag leads to, if there is one here."""
        result = self.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
        return result.last_line if result.ok else None

    def not_ignored(self, names: Sequence[str]) -> list[str]:
        """Those of these files that git would list, if they existed."""
        ignored = set()
        for start in range(0, len(names), _NAMES_AT_ONCE):
            some = names[start : start + _NAMES_AT_ONCE]
            result = self.attempt("-c", "core.quotePath=false", "check-ignore", "--", *some)
            ignored |= set(result.output.split("\n"))
        return [name for name in names if name not in ignored]

    def changes(self, tip: str, theirs: str, remote: str | None) -> list[Change] | None:
        """The changed files, relative to this folder. None if the remote has no common commit."""
        base = self.commit(theirs) if theirs.strip("0") else None
        if base is None:
            known = f"--remotes={remote}" if remote else "--remotes"
            commits = self("rev-list", "--boundary", tip, "--not", known).split()
            base = next((c[1:] for c in commits if c.startswith("-")), None) if commits else tip
        if base is None:
            return None
        listed = self("diff-tree", "-r", "--no-renames", "-z", base, tip).split("\0")
        # Each name follows a field that starts with the file's modes before and after.
        return [
            Change(
                os.path.relpath(name, self.prefix), is_edit=field[1:7] == field[8:14] != "120000"
            )
            for field, name in zip(listed[::2], listed[1::2], strict=False)
        ]

    def export(self, commit: str, tree: Path) -> None:
        """Make `tree` a checkout of the commit. It keeps its index, so later exports are quick."""
        index = tree / ".git/index"
        remove(index.with_name("index.lock"))
        top_folder, common = self._top_and_common
        top = Git(top_folder, self.limit)
        options = [word for name in _PLAIN_CHECKOUT for word in ("-c", f"{name}=false")]
        options.append(f"--work-tree={tree}")
        read = (*options, "read-tree", "--reset", "-u", commit)
        # Without its index, git cannot tell which files to update, so start again.
        if not (index.exists() and top.attempt(*read, GIT_INDEX_FILE=str(index)).ok):
            remove(tree)
            index.parent.mkdir(parents=True)
            top(*read, GIT_INDEX_FILE=str(index))
        # Remove whatever the scripts and stages of an earlier commit wrote.
        top(*options, "clean", "-ffdxq", GIT_INDEX_FILE=str(index))
        # These two files make it a detached worktree. Without them, a git command that a stage
        # runs here would find the user's own checkout, further up, and answer for that.
        write_if_changed(index.with_name("commondir"), f"{common}\n")
        write_if_changed(index.with_name("HEAD"), f"{commit}\n")
        if (tree / ".gitmodules").exists():
            for entry in top("ls-tree", "-r", "-d", "-z", commit).split("\0"):
                kind, _, path = entry.partition("\t")
                if kind.startswith("160000") and (top.folder / path / ".git").exists():
                    Git(top.folder / path, self.limit).export(kind.split()[2], tree / path)
