"""Runs git in a folder, even from inside one of its hooks."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.results import Result

# Git sets these for a hook. They would point every git command at the user's working tree.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# A command line has a limit.
_NAMES_AT_ONCE = 500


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

    def not_ignored(self, names: Sequence[str]) -> list[str]:
        """Those of these files that git would list, if they existed."""
        ignored = set()
        for start in range(0, len(names), _NAMES_AT_ONCE):
            some = names[start : start + _NAMES_AT_ONCE]
            result = self.attempt("-c", "core.quotePath=false", "check-ignore", "--", *some)
            ignored |= set(result.output.split("\n"))
        return [name for name in names if name not in ignored]
