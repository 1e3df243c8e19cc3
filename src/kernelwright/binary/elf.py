"""Reads a shared library into plain data."""

from __future__ import annotations

import io
import mmap
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure

# The namespace and the tag of the new ABI. A plain `cxx11` also occurs in __gnu_cxx11char_traits.
_NEW_ABI = re.compile(r"St7__cxx11|B5cxx11")


@dataclass(frozen=True)
class Library:
    path: Path
    needed: tuple[str, ...]
    run_paths: tuple[Path, ...]
    # The symbols that it needs, each with its version. That is empty if any will do.
    undefined: Mapping[str, str]
    defined: tuple[str, ...]
    # For each library that it needs, the symbol versions: GLIBCXX_3.4.30 and the like.
    versions_needed: Mapping[str, tuple[str, ...]]

    @property
    def cxx11_abi(self) -> bool | None:
        """None when no symbol passes a string, so that either ABI will do."""
        if any(map(_NEW_ABI.search, (*self.undefined, *self.defined))):
            return True
        return False if any(re.match(r"_ZNK?Ss|_Z.*RKSs", n) for n in self.undefined) else None


def unreadable(path: Path, reason: str) -> Failure:
    fix = "Name an x86-64 Linux library or wheel; if this is one, build or download it again."
    return Failure(Finding(Code.UNREADABLE_LIBRARY, f"{path.name} cannot be read: {reason}.", fix))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The parsed file. Whatever goes wrong while reading it becomes one clear failure."""
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                raise ValueError("it is not an ELF file")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
                elf = ELFFile(view)
                if elf["e_machine"] != "EM_X86_64" or elf["e_type"] != "ET_DYN":
                    raise ValueError(f"it is {elf['e_type']} for {elf.get_machine_arch()}")
                if elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > len(view):
                    raise ValueError("it is truncated")
                yield elf
    except Failure:
        raise
    except OSError as error:
        raise unreadable(path, error.strerror or str(error)) from None
    except Exception as error:
        reason = str(error) if type(error) is ValueError else f"it is damaged ({error})"
        raise unreadable(path, reason) from None


def parse(image: bytes) -> Any:
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(image))


def section_bytes(elf: Any, name: str) -> bytes:
    """A section's raw bytes. It is never decompressed, since its stated size could be false."""
    section = elf.get_section_by_name(name)
    if section is None or section["sh_type"] == "SHT_NOBITS":
        return b""
    end = min(section["sh_offset"] + section["sh_size"], elf.stream_len)
    elf.stream.seek(min(section["sh_offset"], end))
    return bytes(elf.stream.read(end - elf.stream.tell()))


def dependencies(elf: Any, path: Path) -> tuple[tuple[str, ...], tuple[Path, ...]]:
    """The libraries that it needs, and the folders that it names to look in."""
    needed: list[str] = []
    folders: list[str] = []
    for dynamic in elf.iter_sections("SHT_DYNAMIC"):
        for tag in dynamic.iter_tags():
            if tag.entry.d_tag == "DT_NEEDED":
                needed.append(tag.needed)
            folders += (getattr(tag, "runpath", "") or getattr(tag, "rpath", "")).split(":")
    here = str(path.parent)
    expanded = (f.replace("${ORIGIN}", here).replace("$ORIGIN", here) for f in folders if f)
    return tuple(needed), tuple(map(Path, expanded))


def read_library(path: Path) -> Library:
    with opened(path) as elf:
        versions = {}
        numbered: dict[int, str] = {}
        for table in elf.iter_sections("SHT_GNU_verneed"):
            # A damaged file may have false counts, so stop at the zero link that ends each chain.
            for need, names in table.iter_versions():
                own = {name["vna_other"]: name.name for name in names}
                versions[need.name] = tuple(dict.fromkeys(own.values()))
                numbered |= own
                if not need["vn_next"]:
                    break
        undefined, defined, numbers = {}, [], section_bytes(elf, ".gnu.version")
        for table in elf.iter_sections("SHT_DYNSYM"):
            for index, symbol in enumerate(table.iter_symbols()):
                if symbol["st_shndx"] != "SHN_UNDEF":
                    defined.append(symbol.name)
                elif symbol.name and symbol["st_info"]["bind"] != "STB_WEAK":
                    number = int.from_bytes(numbers[2 * index : 2 * index + 2], "little")
                    undefined[symbol.name] = numbered.get(number, "")
        return Library(path, *dependencies(elf, path), undefined, tuple(defined), versions)
