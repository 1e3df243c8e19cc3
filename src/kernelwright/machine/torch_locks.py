"""The `lock` files of torch's loader. Up to 2.13 it waits for ever on one left by a killed build."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from kernelwright.base.checks import Check, Code, Finding, Status, pass_unless
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_or_empty
from kernelwright.base.user_paths import user_path
from kernelwright.machine.system import system_path
from kernelwright.machine.torch import Torch

_SHARED = re.compile(
    r"nfs|cifs|smb|lustre|gpfs|ceph|beegfs|weka|panfs|afs|ocfs|gfs|9p|virtiofs|fuse\."
)
# From this release on torch uses an OS lock, so a leftover file does no harm.
_OS_LOCK_SINCE = (2, 14)
_MAX_FOLDERS = 20_000
_NOT_SEARCHED = (".git", "node_modules", "site-packages", ".nox", "kernelwright")


@dataclass(frozen=True)
class Lock:
    path: Path
    # "unknown": no holder is seen, but one could be on another host or hidden from this user.
    state: Literal["live", "stale", "unknown"]


def find_locks(root: Path) -> list[Lock]:
    cache_home = os.environ.get("XDG_CACHE_HOME") or user_path("~/.cache")
    caches = [Path(cache_home, "torch_extensions")]
    if chosen := os.environ.get("TORCH_EXTENSIONS_DIR"):
        caches.append(Path(chosen).absolute())
    # torch's layouts are CACHE/NAME/lock and CACHE/TAG/NAME/lock.
    cached = (
        path for cache in caches for depth in ("*", "*/*") for path in cache.glob(f"{depth}/lock")
    )
    paths = dict.fromkeys(filter(is_lock_file, (*cached, *_locks_in_project(root))))
    return [examine(path) for path in paths]


def is_lock_file(path: Path) -> bool:
    with suppress(OSError):
        return (
            path.name == "lock"
            and path.is_file()
            and not path.is_symlink()
            and not path.stat().st_size
        )
    return False


def examine(path: Path) -> Lock:
    is_open = _is_open_anywhere(path)
    if is_open or _is_used_by_a_visible_process(path):
        return Lock(path, "live")
    return Lock(path, "unknown" if is_open is None or _is_on_shared_storage(path) else "stale")


def _locks_in_project(root: Path) -> Iterator[Path]:
    # Search breadth first, with a limit: the project's folder may be a whole home directory.
    folders = [root]
    for folder in islice(folders, _MAX_FOLDERS):
        _, inner, names = next(os.walk(folder), ("", [], []))
        children = (folder / name for name in inner if name not in _NOT_SEARCHED)
        folders += [child for child in children if not child.is_symlink()]
        if "lock" in names and (
            "build.ninja" in names or "torch_ext" in os.path.relpath(folder, root)
        ):
            yield folder / "lock"


def _is_open_anywhere(path: Path) -> bool | None:
    """Whether any process has the file open, as torch has its lock. None if that is unknown.

    The kernel grants a lease only on a file that nobody has open, in other containers too.
    """
    try:
        with path.open("rb") as file:
            # Breaking a lease sends a signal, by default a fatal one; this one is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False


def _is_used_by_a_visible_process(path: Path) -> bool:
    import psutil

    real = path.resolve()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            # Ninja goes on building after the Python that held the lock was killed.
            if process.name() == "ninja" and Path(process.cwd()) == real.parent:
                return True
            if any(fd.readlink() == real for fd in Path(f"/proc/{process.pid}/fd").iterdir()):
                return True
    return False


def _is_on_shared_storage(path: Path) -> bool:
    rows = (line.split() for line in read_or_empty(system_path("/proc/self/mounts")).splitlines())
    kinds = {Path(row[1].replace("\\040", " ")): row[2] for row in rows if len(row) > 2}
    return bool(_SHARED.match(next((kinds[p] for p in path.resolve().parents if p in kinds), "")))


def locks_check(check_id: str, torch: Torch | None, root: Path) -> Check:
    if torch and torch.release >= _OS_LOCK_SINCE:
        return Check(check_id, "pass", f"a leftover lock cannot block torch {torch.version}")
    left = [lock for lock in find_locks(root) if lock.state != "live"]
    status: Status = "fail" if any(lock.state == "stale" for lock in left) else "warn"
    findings = [lock_finding(lock) for lock in left]
    return pass_unless(check_id, findings, "torch's loader left no lock", otherwise=status)


def lock_finding(lock: Lock) -> Finding:
    if lock.state == "stale":
        cause = f"A killed build left {lock.path}, and torch's loader would wait on it for ever."
        return Finding(Code.STALE_LOCK, cause, f"Run `{PROGRAM} build.clean --locks`.")
    cause = f"No process here holds {lock.path}, but another host's or user's build might."
    fix = f"If none does, run `{PROGRAM} build.clean --lock {shlex.quote(str(lock.path))}`."
    return Finding(Code.STALE_LOCK, cause, fix)
