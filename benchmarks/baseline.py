"""The baseline for ROCm: torch's compile commands, run by Ninja with no cache, as torch runs them.

There is no ROCm torch here to run its own build, so the commands are read from a finished build of
ours. The tests hold those to torch's. The import of torch is added, and hipify left out.
"""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects
from measure import Cost, import_torch, measure


@dataclass(frozen=True)
class Compile:
    folder: Path
    source: Path
    argv: list[str]
    # Our object, relative to the build folder.
    output: str

    @property
    def plain(self) -> str:
        """The baseline's object."""
        return f"baseline/{self.output}"

    @property
    def includes_torch(self) -> bool:
        return "sys/torch/" in (self.folder / f"{self.output}.d").read_text()


def compiles_in(folder: Path) -> list[Compile]:
    entries = json.loads((folder / "compile_commands.json").read_text())
    return [Compile(folder, Path(e["file"]), e["arguments"], e["output"]) for e in entries]


def build(compiles: list[Compile], env: Mapping[str, object]) -> Cost:
    """Bring one extension's plain build up to date."""
    folder, edges = compiles[0].folder, ["builddir = baseline\nrule run\n  command = $words\n"]
    for each in compiles:
        argv = [word.replace(each.output, each.plain) for word in each.argv]
        edges.append(_edge(each.plain, [], argv))
    objects = [each.plain for each in compiles]
    link = ["c++", "-shared", *objects, "-o", "baseline/library.so"]
    edges.append(_edge("baseline/library.so", objects, link))
    (folder / "baseline.ninja").write_text("".join(edges))
    return measure(["ninja", "-f", "baseline.ninja", "-j", env["MAX_JOBS"]], folder, env)


def with_start(costs: list[Cost]) -> Cost:
    """The cost of builds in turn, and of the import without which torch builds nothing."""
    seconds = import_torch(runs=1).seconds + sum(cost.seconds for cost in costs)
    return Cost(seconds, max(cost.memory for cost in costs))


def seconds_of(each: Compile) -> float:
    """What the file took in the last plain build."""
    rows = (line.split() for line in (each.folder / "baseline/.ninja_log").read_text().splitlines())
    return [(int(row[1]) - int(row[0])) / 1000 for row in rows if row[3] == each.plain][-1]


def differences(each: Compile) -> list[str]:
    """How the two objects differ in GPU instructions, and in the names that they define and need."""
    code, names = _code(each.folder / each.output)
    plain_code, plain_names = _code(each.folder / each.plain)
    found = sorted({name for name, _ in names ^ plain_names})
    return found if code == plain_code else ["GPU instructions", *found]


def _code(path: Path) -> tuple[list[tuple[str, bytes]], set[tuple[str, bool]]]:
    file = elf.parse(path.read_bytes())
    bundle = file.get_section_by_name(".hip_fatbin")
    images = code_objects(bundle.data()) if bundle else []
    symbols = file.get_section_by_name(".symtab").iter_symbols()
    return (
        [(arch, _text(image)) for arch, image in images],
        {
            (symbol.name, symbol["st_shndx"] == "SHN_UNDEF")
            for symbol in symbols
            if symbol["st_info"]["bind"] != "STB_LOCAL"
        },
    )


def _text(image: bytes) -> bytes:
    section = elf.parse(image).get_section_by_name(".text")
    return bytes(section.data()) if section else b""


def _edge(output: str, inputs: list[str], argv: list[str]) -> str:
    words = shlex.join(argv).replace("$", "$$")
    return f"build {output}: run {' '.join(inputs)}\n  words = {words}\n"
