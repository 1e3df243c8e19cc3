"""hooks.install: writes the git hook that runs check.prepush."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import write_atomically
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_if_present
from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.machine.git import Git
from kernelwright.registry.declare import stage
from kernelwright.registry.options import BACKEND, COMMON, PYTHON
from kernelwright.registry.project_stages import missed_stages

# Identifies hooks of earlier releases too, so it must not change.
_MARK = "# Written by `invoke hooks.install`."
_KEPT = "pre-push.before-kernelwright"
_HOOK = """\
#!/bin/sh
{mark}
# Projects: {{}}
refs=$(cat)
given() {{ [ -z "$refs" ] || printf '%s\\n' "$refs"; }}

# The hook that was here before may rely on its name and on files near it. So it runs as pre-push
# in a folder of links that mirrors this one. Files that it creates there are moved back here.
hooks=$(CDPATH= cd -P "$(dirname "$0")" && pwd)
if [ -x "$hooks/{kept}" ]; then
    twin=$(mktemp -d "$hooks.XXXXXX" 2>/dev/null || mktemp -d) || exit
    echo '*' >"$twin/.gitignore"
    find "$hooks" -mindepth 1 -maxdepth 1 ! -name .gitignore -exec ln -s {{}} "$twin" ';'
    ln -sf "$hooks/{kept}" "$twin/pre-push"
    trap : INT TERM
    given | "$twin/pre-push" "$@"
    status=$?
    trap - INT TERM
    find "$twin" -mindepth 1 -maxdepth 1 ! -name .gitignore ! -type l -exec mv {{}} "$hooks" ';'
    rm -r "$twin"
    [ $status = 0 ] || exit $status
fi

remote=$1
# Without this, files in the working tree could replace modules of Python's standard library.
start='import sys; sys.path[:] = filter(None, sys.path); import kernelwright'
check() {{
    project=$1 python=$2
    shift 2
    if [ -d "$project" ] && "$python" -c "$start" 2>/dev/null; then
        given | "$python" -c "$start.__main__ as tool; tool.main()" \\
            check.prepush --remote="$remote" --project="$project" "$@" || exit
    else
        echo "kernelwright: not checked: $project is missing, or $python cannot run it." >&2
        echo 'Run `{program} hooks.install` again.' >&2
    fi
}}
"""
_READ_REFS = "\nrefs=$(cat)\n"
# Lines that the user adds, such as git-lfs's, need the refs that ours have read.
_REFS_AGAIN = """\
[ -z "$refs" ] || exec <<END_OF_REFS
$refs
END_OF_REFS
"""
_RECORD = re.compile(r"^# Projects: (.*)", re.MULTILINE)

# Each project's folder, with its Python and its options.
_Projects = dict[str, list[str]]


@stage("hooks.install", options=(*COMMON, BACKEND, PYTHON))
def install(context: Context) -> Iterator[Check]:
    """Run check.prepush before each git push."""
    git = Git(context.root, context.limits.probe)
    folder = context.root / git("rev-parse", "--git-path", "hooks")
    hook, kept = folder / "pre-push", folder / _KEPT
    if os.path.lexists(hook) and not _is_ours(read_if_present(hook)):
        if os.path.lexists(kept):
            cause = f"Both {hook} and {kept} are hooks of yours, and one would be lost."
            raise Failure(Finding(Code.GIT, cause, "Merge them, or remove one."))
        hook.rename(kept)
    before, top = read_if_present(hook), Path(git("rev-parse", "--show-toplevel"))
    projects = {
        name: words for name, words in _installed_for(before).items() if (top / name).is_dir()
    }
    # Relative, since one hook serves every worktree, and git runs it at the top of each.
    projects[git("rev-parse", "--show-prefix") or "."] = [
        sys.executable,
        *_options(context.settings),
    ]
    write_atomically(hook, _updated(before or _new_hook(), projects))
    hook.chmod(0o755)
    after = f"; the hook that was there runs first, as {_KEPT}" if os.path.lexists(kept) else ""
    summary = f"installed {os.path.normpath(hook)}{after}"
    if git.attempt("ls-files", "--error-unmatch", "--", hook).ok:
        cause = "git tracks this hook, which now contains the path of this machine's Python."
        fix = "Do not commit it. To share it, call `kernelwright check.prepush` in your own hook."
        yield Check("hooks.install", "warn", summary, (Finding(Code.GIT, cause, fix),))
    else:
        yield Check("hooks.install", "pass", summary)
    yield from missed_stages(context, "prepush")


def _is_ours(hook: str) -> bool:
    return _MARK in hook and "\ncheck() {\n" in hook


def _new_hook() -> str:
    return _HOOK.format(mark=_MARK, kept=_KEPT, program=PROGRAM)


def _updated(hook: str, projects: _Projects) -> str:
    """The hook with our lines for these projects. Every line of the user's stays where it is."""
    hook, missing = hook.removesuffix("\n") + "\n", dict(projects)
    if _REFS_AGAIN not in hook:
        hook = hook.replace(_READ_REFS, _READ_REFS + _REFS_AGAIN, 1)
    place = len(hook)
    for name, words in _installed_for(hook).items():
        # The user may have put a condition or a redirection around our call.
        call = (
            rf"^(?:[^#\n]*[ \t;&|(])?({re.escape(_call(name, words))})(?=[ \t]*(?:[;&|>)#]|2>|$))"
        )
        if found := re.search(call, hook, re.MULTILINE):
            new = _call(name, missing.pop(name)) if name in missing else ":"
            hook = hook[: found.start(1)] + new + hook[found.end(1) :]
            place = min(place, found.start())
    # Projects are checked in the order of their installs, unless the user has wrapped every call.
    for line in (f"\n{_call(name, words)}\n" for name, words in projects.items()):
        if line in hook:
            place = hook.index(line) + len(line)
    added = "".join(f"{_call(name, words)}\n" for name, words in missing.items())
    text = hook[:place] + added + hook[place:]
    return _RECORD.sub(lambda _: f"# Projects: {json.dumps(projects)}", text, count=1)


def _call(project: str, words: list[str]) -> str:
    return shlex.join(["check", project, *words])


def _installed_for(hook: str) -> _Projects:
    """The projects that a hook checks."""
    with suppress(ValueError, AttributeError, TypeError):
        for record in _RECORD.findall(hook):
            return {name: list(map(str, words)) for name, words in json.loads(record).items()}
    return {}


def _options(settings: Settings) -> Iterator[str]:
    """The options of this install that the hook passes on to check.prepush."""
    if settings.python != Path(sys.executable):
        yield f"--python={settings.python}"
    backend = settings.backend.name if settings.backend else "auto"
    if backend != settings.config.backend:
        yield f"--backend={backend}"
    if settings.limits.timeout != settings.config.timeout:
        yield f"--timeout={settings.limits.timeout:g}"
    if settings.strict:
        yield "--strict"
