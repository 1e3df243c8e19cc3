"""Reads pushed commits from git, without touching the working tree or its index."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.files import remove, write_if_changed
from kernelwright.machine.git import Git

_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.fsmonitor", "core.splitIndex", "submodule.recurse")


@dataclass(frozen=True)
class Push:
    """One ref. In a deletion `ours` is all zeros, and for a new ref `theirs` is."""

    name: str
    ours: str
    theirs: str
    remote: str | None


def read_pushes(remote: str | None) -> list[Push]:
    """The refs from git's standard input, or from pre-commit's variables, or else HEAD."""
    if remote is None or sys.stdin.isatty():
        branch = os.environ.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
        tip = os.environ.get("PRE_COMMIT_TO_REF") or branch
        return [Push(tip, tip, os.environ.get("PRE_COMMIT_FROM_REF", ""), remote)]
    rows = (line.rsplit(" ", 3) for line in os.fsdecode(sys.stdin.buffer.read()).splitlines())
    return [Push(r[2].split("/", 2)[-1], r[1], r[3], remote) for r in rows if len(r) == 4]


@dataclass(frozen=True)
class Repository:
    # Runs at the top of the working tree.
    git: Git
    # git's own folder that all worktrees share.
    common: Path
    # The project's folder, relative to the top.
    prefix: str

    @staticmethod
    def around(folder: Path, limit: float) -> Repository:
        listed = Git(folder, limit)("rev-parse", "--show-toplevel", "--git-common-dir")
        top, _, common = listed.rpartition("\n")
        prefix = os.path.relpath(folder.resolve(), top)
        return Repository(Git(Path(top), limit), (folder / common).resolve(), prefix)

    def worktrees(self) -> list[Path]:
        """The real path of each working tree."""
        lines = self.git("worktree", "list", "--porcelain").split("\n")
        listed = (Path(line.partition(" ")[2]) for line in lines if line.startswith("worktree "))
        return [path.resolve() for path in (self.git.folder, *listed)]

    def commit(self, name: str) -> str | None:
        """The commit that a name or tag leads to, if there is one here."""
        result = self.git.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
        return result.last_line if result.ok else None

    def changed_files(self, push: Push, tip: str) -> list[str] | None:
        """Their names, relative to the project. None if the remote has no common commit."""
        base = self.commit(push.theirs) if push.theirs.strip("0") else None
        if base is None:
            known = f"--remotes={push.remote}" if push.remote else "--remotes"
            commits = self.git("rev-list", "--boundary", tip, "--not", known).split()
            base = next((c[1:] for c in commits if c.startswith("-")), None) if commits else tip
        if base is None:
            return None
        listed = self.git("diff-tree", "-r", "--no-renames", "--name-only", "-z", base, tip)
        return [os.path.relpath(name, self.prefix) for name in listed.split("\0") if name]

    def export(self, commit: str, tree: Path) -> None:
        """Make `tree` a checkout of the commit. It keeps its index, so later exports are quick."""
        git, index = self.git, tree / ".git/index"
        remove(index.with_name("index.lock"))
        options = [word for name in _PLAIN_CHECKOUT for word in ("-c", f"{name}=false")]
        options.append(f"--work-tree={tree}")
        read = (*options, "read-tree", "--reset", "-u", commit)
        # Without its index, git cannot tell which files to update, so start again.
        if not (index.exists() and git.attempt(*read, GIT_INDEX_FILE=str(index)).ok):
            remove(tree)
            index.parent.mkdir(parents=True)
            git(*read, GIT_INDEX_FILE=str(index))
        # Remove whatever the scripts and stages of an earlier commit wrote.
        git(*options, "clean", "-ffdxq", GIT_INDEX_FILE=str(index))
        # These two files make it a detached worktree. Without them, a git command that a stage
        # runs here would find the user's own checkout, further up, and answer for that.
        write_if_changed(index.with_name("commondir"), f"{self.common}\n")
        write_if_changed(index.with_name("HEAD"), f"{commit}\n")
        if (tree / ".gitmodules").exists():
            for entry in git("ls-tree", "-r", "-d", "-z", commit).split("\0"):
                kind, _, path = entry.partition("\t")
                if kind.startswith("160000") and (git.folder / path / ".git").exists():
                    submodule = Repository.around(git.folder / path, git.limit)
                    submodule.export(kind.split()[2], tree / path)
