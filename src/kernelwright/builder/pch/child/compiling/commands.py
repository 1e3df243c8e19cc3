"""Running a compiler, and the dependency files that it writes."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

KEPT_OUTPUT = 4 << 20


def run(
    argv: list[str], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> tuple[int, bytes]:
    """Return the exit status and output. The guard that started this process limits the time."""
    with subprocess.Popen(
        argv,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as child:
        assert child.stdout
        output = child.stdout.read(KEPT_OUTPUT)
        while child.stdout.read(1 << 16):
            pass
    if child.returncode < 0:
        output += f"\nerror: the compiler was ended by signal {-child.returncode}\n".encode()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode, output


def value_of(flag: str, argv: list[str]) -> str:
    return argv[argv.index(flag) + 1]


def read_lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines() if path.exists() else []


def read_depfile(path: Path) -> list[str]:
    text = "\n".join(read_lines(path)).replace("\\\n", " ").partition(":")[2].partition("\n")[0]
    words = re.findall(r"(?:\\.|\S)+", text)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def plain_name(name: str) -> str:
    """Replace a name by a link if it has characters that Ninja or ccache would misread."""
    if re.fullmatch(r"[\w./+-]+", name, re.ASCII):
        return name
    alias = Path("aliases", hashlib.sha256(os.fsencode(name)).hexdigest()[:16])
    alias.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        alias.symlink_to(Path("..", name))
    return str(alias)


def write_depfile(path: Path, target: str, inputs: Iterable[str]) -> None:
    """Name each input through the links in `sys/`, so that the list holds on other machines."""
    links = {
        f"{target}/": f"{link}/"
        for link in Path("sys").iterdir()
        for target in (link.readlink(), link.resolve())
    }
    homes = sorted(links, key=len, reverse=True)

    def portable(name: str) -> str:
        # No other link is resolved: it may lead elsewhere next time.
        home = next((home for home in homes if name.startswith(home)), None)
        return plain_name(links[home] + name[len(home) :] if home else name)

    names = dict.fromkeys(map(portable, dict.fromkeys(inputs)))
    path.write_bytes(os.fsencode(f"{target}: " + " \\\n ".join(names) + "\n"))
