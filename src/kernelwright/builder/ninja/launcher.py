"""What goes in front of each compiler: ccache where it is installed, or the user's own choice.

ccache sees the plain command, and runs the compiler wrapper only on a miss. So a hit needs no PCH,
and an object is the same entry whether or not one was used to make it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_dir, cache_of, cached
from kernelwright.base.errors import UsageError
from kernelwright.base.files import can_create
from kernelwright.base.stamps import checksum, digest, stamp
from kernelwright.base.text import read_if_present
from kernelwright.base.user_paths import user_path
from kernelwright.base.versions import dotted, release
from kernelwright.builder.options import CacheOptions
from kernelwright.builder.pch.wrapper import WRAPPER
from kernelwright.builder.target import Target, compiler_variables
from kernelwright.toolchain.model import Toolchain, banner

# Older versions have no namespaces, and would return a stale object when a new header shadows another.
OLDEST_CCACHE = (4, 5)


@dataclass(frozen=True)
class Launcher:
    words: tuple[str, ...]
    env: Mapping[str, str]
    # Launchers other than ccache call the compiler directly, so no PCH can be used.
    is_custom: bool = False


def choose_launcher(target: Target, cache: CacheOptions, pch: bool, limit: float) -> Launcher:
    words = _configured(cache.launcher, limit)
    if not words:
        return Launcher((f"bin/{WRAPPER}",), {})
    if not _is_ccache(words):
        return Launcher((f"bin/{WRAPPER}", *words), {}, is_custom=True)
    compilers = [_fingerprint(each, limit) for each in (target.toolchain, target.host)]
    env = {
        "CCACHE_PREFIX": WRAPPER,
        # ccache looks its prefix up, and splits it at spaces, so it is given no path.
        "PATH": os.pathsep.join(["bin", *os.get_exec_path()]),
        # The compiler's own list of headers decides, so that a miss costs no preprocessor run.
        "CCACHE_DEPEND": "1",
        "CCACHE_COMPILERCHECK": f"string:{digest(compilers, compiler_variables(), pch)}",
        # The mirrored files are always new, but nothing writes to them during a build.
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime,locale",
        "CCACHE_BASEDIR": "",
        **({"CCACHE_NOHASHDIR": "1"} if cache.is_folder_temporary else {}),
        **_storage(cache),
    }
    return Launcher(tuple(words), env)


def uses_ccache(chosen: str | None, limit: float) -> bool:
    return _is_ccache(_configured(chosen, limit))


def _is_ccache(words: list[str]) -> bool:
    return bool(words) and Path(words[0]).name == "ccache"


def _configured(chosen: str | None, limit: float) -> list[str]:
    if chosen is None:
        is_wanted = "CCACHE_DISABLE" not in os.environ and can_create(cache_dir())
        found = shutil.which("ccache")
        return [found] if is_wanted and found and _is_recent(found, limit) else []
    try:
        words = shlex.split(chosen)
    except ValueError as error:
        raise UsageError(f"The launcher cannot be read as a command: {error}.") from None
    if words in ([], ["none"]):
        return []
    if not (found := shutil.which(words[0])):
        raise UsageError(f"The launcher '{words[0]}' is not installed.")
    if _is_ccache(words) and not _is_recent(found, limit):
        raise UsageError(f"The launcher {found} must be ccache {dotted(OLDEST_CCACHE)} or later.")
    return [str(Path(found).absolute()), *words[1:]]


def _is_recent(ccache: str, limit: float) -> bool:
    def ask() -> str | None:
        result = process.run([ccache, "--version"], limit=limit)
        match = re.search(r"ccache version (\S+)", result.output)
        return match[1] if match else None

    version = cached("ccache", [os.path.realpath(ccache), stamp(Path(ccache))], ask)
    return (release(version) or (0, 0)) >= OLDEST_CCACHE


def _storage(cache: CacheOptions) -> dict[str, str]:
    env: dict[str, str] = {}
    if remote := cache.remote or os.environ.get("CCACHE_REMOTE_STORAGE"):
        # ccache would wait ten seconds, for each file, on a server that accepts and never answers.
        is_bare = not re.search(r"[|\s]", remote)
        remote += "|operation-timeout=2000" if is_bare else ""
        # Before 4.7, ccache knows only the second name.
        env |= {"CCACHE_REMOTE_STORAGE": remote, "CCACHE_SECONDARY_STORAGE": remote}
    home = os.environ.get("XDG_CONFIG_HOME") or user_path("~/.config")
    config = Path(os.environ.get("CCACHE_CONFIGPATH") or Path(home, "ccache/ccache.conf"))
    if "CCACHE_DIR" in os.environ or re.search(
        r"^\s*cache_dir", read_if_present(config), re.MULTILINE
    ):
        return env
    env["CCACHE_DIR"] = str(cache_of("ccache"))
    env["CCACHE_MAXSIZE"] = f"{cache.size // 1000}k"
    # Naming a folder would otherwise hide the user's own configuration.
    return env | ({"CCACHE_CONFIGPATH": str(config)} if config.is_file() else {})


def _fingerprint(toolchain: Toolchain, limit: float) -> str:
    """Identify a compiler regardless of where it is installed, so that machines share objects."""

    def compute() -> str:
        # Fetched programs contain their own path, so use their packages' checksums instead.
        receipt = read_if_present(toolchain.home / "receipt.json") if toolchain.home else ""
        programs = () if receipt else (toolchain.compiler, *toolchain.parts)
        hashes = [checksum(program) for program in programs]
        packages = re.findall(r'"(?:sha256|version)": ".*"', receipt)
        return digest(banner(toolchain, limit), hashes, packages)

    return cached("fingerprint", toolchain.stamps, compute)
