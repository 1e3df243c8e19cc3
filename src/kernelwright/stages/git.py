"""What a push holds, read from git without touching the working tree or its index."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Code
from kernelwright.errors import Failure
from kernelwright.files import remove
from kernelwright.results import Result

# A hook inherits these, and they would aim every command at the user's own tree.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.fsmonitor", "core.splitIndex", "submodule.recurse")


@dataclass(frozen=True)
class Git:
    folder: Path
    limit: float

    def attempt(self, *words: object, **env: str) -> Result:
        variables = {**dict.fromkeys(_INHERITED), "GIT_LFS_SKIP_SMUDGE": "1", **env}
        command = ["git", "-C", self.folder, *words]
        return process.run(command, limit=self.limit, env=variables, with_errors=False)

    def __call__(self, *words: object, **env: str) -> str:
        result = self.attempt(*words, **env)
        if not result.ok:
            fix = f"Run `{shlex.join(result.argv)}` to see why."
            raise Failure.of(result, Code.GIT, f"git failed in {self.folder}", fix)
        return result.output.removesuffix("\n")

    def commit(self, name: str) -> str | None:
        """The commit that a name or tag leads to, if there is one here."""
        result = self.attempt(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
        return result.last_line if result.ok else None

    def changed_files(self, tip: str, theirs: str, remote: str | None) -> list[str] | None:
        """What the push changes, relative to this folder. None if the remote has nothing to go by."""
        base = self.commit(theirs) if theirs.strip("0") else None
        if base is None:
            known = f"--remotes={remote}" if remote else "--remotes"
            commits = self("rev-list", "--boundary", tip, "--not", known).split()
            base = next((c[1:] for c in commits if c.startswith("-")), None) if commits else tip
        if base is None:
            return None
        listed = self("diff-tree", "-r", "--name-only", "--no-renames", "-z", base, tip)
        here = self("rev-parse", "--show-prefix") or "."
        return [os.path.relpath(name, here) for name in listed.split("\0")[:-1]]

    def export(self, commit: str, tree: Path) -> None:
        """Make `tree` hold the commit. An index of its own makes that as quick as a checkout."""
        index = tree.with_name(f".{tree.name}.index")
        remove(index.with_name(f"{index.name}.lock"))
        options = [word for name in _PLAIN_CHECKOUT for word in ("-c", f"{name}=false")]
        command = (*options, f"--work-tree={tree}", "read-tree", "--reset", "-u", commit)
        top = Git(Path(self("rev-parse", "--show-toplevel")), self.limit)
        # Without its index, nothing would tell which of the files there are left over.
        if not (
            index.exists() and tree.is_dir() and top.attempt(*command, GIT_INDEX_FILE=str(index)).ok
        ):
            remove(index)
            remove(tree)
            tree.mkdir(parents=True)
            top(*command, GIT_INDEX_FILE=str(index))
        if (tree / ".gitmodules").exists():
            for entry in top("ls-tree", "-r", "-d", "-z", commit).split("\0"):
                kind, _, path = entry.partition("\t")
                if kind.startswith("160000") and (top.folder / path / ".git").exists():
                    Git(top.folder / path, self.limit).export(kind.split()[2], tree / path)
