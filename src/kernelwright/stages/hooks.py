"""hooks.install: the git hook that runs check.prepush."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from kernelwright.files import read_text, write_atomically
from kernelwright.model import Check, Failure, Finding, Progress
from kernelwright.settings import Settings
from kernelwright.stages.git import Git

_MARK = "# Written by `invoke hooks.install`."
_KEPT = "pre-push.before-kernelwright"
_HOOK = """\
#!/bin/sh
{mark}
refs=$(cat)
given() {{ [ -z "$refs" ] || printf '%s\\n' "$refs"; }}

kept="$(dirname "$0")/{kept}"
if [ -x "$kept" ]; then
    # A shell hook is sourced under this file's name, since husky and others go by their $0.
    shell=$(sed -nE '1s,^#! *(/usr/bin/env +|/[a-z/]*/)(sh|bash|dash) *$,\\2,p' "$kept")
    if [ -n "$shell" ]; then
        given | KEPT_HOOK=$kept "$shell" -c '. "$KEPT_HOOK"' "$0" "$@" || exit
    else
        given | "$kept" "$@" || exit
    fi
fi

python={python}
project={project}
if [ ! -d "$project" ] || ! "$python" -c 'import kernelwright' 2>/dev/null; then
    echo "kernelwright: not checked: $project is missing, or $python cannot run kernelwright." >&2
    echo 'Run `invoke hooks.install` again.' >&2
    exit 0
fi
given | "$python" -m kernelwright check.prepush --remote="$1" --project="$project" {options}
"""


def install_hook(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Write the hook where git looks for it. One that is there already goes on running first."""
    git = Git(settings.root, settings.probe_limit)
    folder = settings.root / git("rev-parse", "--git-path", "hooks")
    hook, kept = folder / "pre-push", folder / _KEPT
    if os.path.lexists(hook) and _MARK not in read_text(hook):
        if os.path.lexists(kept):
            cause = f"Both {hook} and {kept} are hooks of yours, and one would be lost."
            raise Failure(Finding("git", cause, "Merge them, or remove one."))
        hook.rename(kept)
    text = _HOOK.format(
        mark=_MARK,
        kept=_KEPT,
        python=shlex.quote(sys.executable),
        # Relative, since one hook serves every worktree, and git runs it at the top of each.
        project=shlex.quote(git("rev-parse", "--show-prefix") or "."),
        options=shlex.join(_options(settings)),
    )
    write_atomically(hook, text)
    hook.chmod(0o755)
    after = f"; the hook that was there runs first, as {_KEPT}" if os.path.lexists(kept) else ""
    yield Check("hooks.install", "pass", f"installed {os.path.normpath(hook)}{after}")


def _options(settings: Settings) -> Iterator[str]:
    if settings.python != Path(sys.executable):
        yield f"--python={settings.python}"
    if settings.backend != settings.config.get("backend", "auto"):
        yield f"--backend={settings.backend}"
    if settings.timeout != settings.config.get("timeout"):
        yield f"--timeout={settings.timeout:g}"
    if settings.strict:
        yield "--strict"
