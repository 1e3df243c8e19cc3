"""Debian's archive through a private apt: signatures checked, no root, the system untouched."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, UsageError
from kernelwright.base.files import write_atomically
from kernelwright.base.process import Limits
from kernelwright.base.text import without_credentials
from kernelwright.toolchain.fetch import deb

SUITES = ("experimental", "sid")
_DEBIAN_SUITE = re.compile(r"bullseye|bookworm|trixie|forky|duke|sid|(old|un)*stable|testing")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_MIRROR_FIX = (
    "Check the network, or set KERNELWRIGHT_DEBIAN_MIRROR to a mirror that carries sid and "
    "experimental. If a signature was refused, update the debian-archive-keyring package."
)


@dataclass(frozen=True)
class Archive:
    folder: Path
    limit: float

    def run(self, program: str, *words: str, tick: Callable[[], None] = lambda: None) -> list[str]:
        options = {
            "Dir::Etc::SourceList": self.folder / "sources.list",
            "Dir::Etc::SourceParts": self.folder / "empty",
            "Dir::Etc::Preferences": self.folder / "status",
            "Dir::Etc::PreferencesParts": self.folder / "empty",
            "Dir::State": self.folder,
            "Dir::State::Lists": self.folder / "lists",
            "Dir::State::status": self.folder / "status",
            "Dir::Cache": self.folder / "cache",
        }
        settings = [f"-o{name}={value}" for name, value in options.items()]
        result = process.run(
            [program, "-c", self.folder / "apt.conf", *settings, *words],
            limit=self.limit,
            cwd=self.folder / "packages",
            env={"LC_ALL": "C"},
            tick=tick,
        )
        if not result.ok:
            errors = re.findall(r"^E: (.*)", result.output, re.MULTILINE)
            reason = without_credentials(errors[0] if errors else result.ending)
            code = Code.TIMEOUT if result.timed_out else Code.FETCH_FAILED
            finding = Finding(code, f"{program} {words[0]} failed: {reason}", _MIRROR_FIX)
            raise Failure(finding, status=result.status)
        return result.output.splitlines()


# The machine's proxy settings are kept. Its hooks are not: they write outside our folder.
_CONFIG = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT::Architecture "amd64";
APT::Default-Release "";
APT::Get::AllowUnauthenticated "false";
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
Acquire::AllowInsecureRepositories "false";
Acquire::GzipIndexes "false";
Acquire::Languages "none";
Acquire::Retries "2";
Acquire::http::Timeout "20";
Acquire::https::Timeout "20";
Dir::Cache::pkgcache "pkgcache.bin";
"""


def open_archive(folder: Path, mirror: str | None, keys: str | None, limits: Limits) -> Archive:
    """Set up apt's state in `folder` and read the signed indexes."""
    keyring = Path(keys or _KEYRING).absolute()
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb") and keyring.is_file()):
        cause = f"Fetching from Debian needs apt-get, dpkg-deb and {keyring}."
        fix = "Install apt and debian-archive-keyring, or set KERNELWRIGHT_DEBIAN_KEYRING."
        raise Failure(Finding(Code.FETCH_FAILED, cause, fix))
    mirror = mirror or _own_mirror(limits.probe)
    if not re.fullmatch(r"[a-z+]+:[^\s#]+", mirror) or re.search(r"[\s\]#]", str(keyring)):
        raise UsageError("debian-mirror must be a URL. It and debian-keyring cannot have spaces.")
    for name in ("empty", "lists/partial", "cache/archives/partial", "packages"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    options = f"[signed-by={keyring} target=Packages]"
    sources = "".join(f"deb {options} {mirror} {suite} main\n" for suite in SUITES)
    for name, text in (("sources.list", sources), ("apt.conf", _CONFIG), ("status", "")):
        write_atomically(folder / name, text)
    archive = Archive(folder, limits.download)
    # Shorter timeouts than a download has, so that a mirror that is down fails quickly.
    fail_fast = ("Retries=1", "http::Timeout=10", "https::Timeout=10")
    archive.run("apt-get", "update", *(f"-oAcquire::{option}" for option in fail_fast))
    return archive


def versions_by_suite(archive: Archive, package: str) -> dict[str, str]:
    rows = (line.split("|") for line in archive.run("apt-cache", "madison", package))
    return {
        suite: row[1].strip()
        for row in rows
        for suite in SUITES
        if len(row) == 3 and f" {suite}/" in row[2]
    }


def closure(archive: Archive, suite: str, names: Sequence[str]) -> list[str]:
    """The names of the packages, with all that they depend on, as `name=version`."""
    lines = archive.run("apt-get", "install", "--simulate", "-t", suite, *names)
    matches = (re.match(r"Inst (\S+) \((\S+)", line) for line in lines)
    return [f"{match[1]}={match[2]}" for match in matches if match]


def describe(archive: Archive, suite: str, names: Sequence[str]) -> deb.Packages:
    lines = archive.run("apt-cache", "show", "--no-all-versions", "-t", suite, *names)
    return deb.packages_in("\n".join(lines))


def _own_mirror(limit: float) -> str:
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    for line in process.run(command, limit=limit, with_errors=False).output.splitlines():
        mirror, _, suite = line.partition(" ")
        if _DEBIAN_SUITE.fullmatch(suite) and re.search(r"debian(\.list)?/?$", mirror):
            return mirror
    cause = "apt's configuration names no Debian mirror."
    raise Failure(Finding(Code.FETCH_FAILED, cause, "Set KERNELWRIGHT_DEBIAN_MIRROR to one."))
