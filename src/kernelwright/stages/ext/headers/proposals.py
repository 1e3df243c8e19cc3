"""Guesses, from the names that files use, which of torch's smaller headers would do for them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernelwright.builder.mirror import includes
from kernelwright.cpp.lexer import lex, without_comments
from kernelwright.project.model import Extension, Source

_LARGE = ("torch/extension.h", "torch/torch.h", "torch/all.h")
# Without all of torch's converters for pybind11 a binding still compiles, and fails when called.
_BINDS = re.compile(r"\b(PYBIND11_\w+|py::|pybind11\b|PyObject\b)")
_OF_LIBRARY_H = {"Library", "CppFunction", "dispatch", "schema", "class_"}
# Headers that are needed where the pattern occurs.
_ALSO = {
    "torch/library.h": r"\bTORCH_LIBRARY|\btorch::Library\b",
    # In an `#if`, a missing version macro would silently be 0.
    "torch/version.h": r"\bTORCH_VERSION",
}
_BESIDE_TENSOR_H = {
    "ATen/Dispatch.h": r"\bAT_DISPATCH_",
    "ATen/DeviceGuard.h": r"\b(device_of|(Optional)?DeviceGuard)\b",
    "ATen/TensorUtils.h": r"\b(TensorArg|check(All|Same)\w+)\b",
}


@dataclass(frozen=True)
class Member:
    """A source, and the project's files that it reaches, each with its text."""

    extension: Extension
    source: Source
    # The source's own key in `texts`.
    path: Path
    texts: Mapping[Path, str]

    @cached_property
    def code(self) -> str:
        return "\n".join(map(without_comments, self.texts.values()))

    @property
    def binds(self) -> bool:
        return bool(_BINDS.search(self.code))


@dataclass(frozen=True)
class IncludeEdit:
    path: Path
    # The line to replace, and its header. Without one, the new lines go at the top.
    line: int
    header: str
    lines: tuple[str, ...]
    # The bytes that they replace.
    span: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class IncludeGroup:
    """Sources that get a large header through the same files, and so must change together."""

    members: tuple[Member, ...]
    # The edits to try, those that would save most first.
    proposals: tuple[tuple[IncludeEdit, ...], ...]


def groups_in(extensions: Sequence[Extension], torch_include: Path) -> Iterator[IncludeGroup]:
    ops = {path.stem for path in (torch_include / "ATen/ops").glob("*.h")}
    members = [member for extension in extensions for member in _members(extension)]
    texts = {path: text for member in members for path, text in member.texts.items()}
    generated = {path for extension in extensions for path in extension.generated}
    includers = {
        path
        for path, text in texts.items()
        if any(_replacing(path, text))
        and path not in generated
        and not _BINDS.search(without_comments(text))
    }
    for group in _connected(members, includers):
        binding = [member for member in group if member.binds]
        if len(binding) < len(group):
            code = "\n".join(member.code for member in group if not member.binds)
            paths = sorted(includers & {path for member in group for path in member.texts})
            kept = tuple(dict.fromkeys(e for each in binding for e in _keeping(each, includers)))
            proposals = [
                (*(edit for path in paths for edit in _replacing(path, texts[path], lines)), *kept)
                for lines in _smaller(code, ops)
            ]
            yield IncludeGroup(tuple(group), tuple(proposals))


def edited(text: str, edits: Sequence[IncludeEdit]) -> str:
    data = bytearray(text.encode(errors="surrogateescape"))
    for edit in sorted(edits, key=lambda each: each.span, reverse=True):
        data[slice(*edit.span)] = ("\n".join(edit.lines) + "\n" * (not edit.header)).encode()
    return data.decode(errors="surrogateescape")


def _members(extension: Extension) -> Iterator[Member]:
    found = includes.scan(extension)
    for source in extension.sources:
        texts = {Path(file): found.originals.text(file) for file in found.reach(source.path)}
        yield Member(extension, source, Path(found.originals.place(source.path)), texts)


def _connected(members: Sequence[Member], includers: set[Path]) -> Iterator[list[Member]]:
    users: dict[Path, list[int]] = {}
    for number, member in enumerate(members):
        for path in includers & member.texts.keys():
            users.setdefault(path, []).append(number)
    while users:
        group: set[int] = set()
        paths = [min(users)]
        while paths:
            fresh = set(users.pop(paths.pop(), ())) - group
            group |= fresh
            paths += (path for number in fresh for path in includers & members[number].texts.keys())
        yield [members[number] for number in sorted(group)]


def _smaller(code: str, ops: set[str]) -> list[tuple[str, ...]]:
    """The lines that might stand for the large header in this code, the cheapest first."""

    def needed(table: Mapping[str, str]) -> list[str]:
        return [name for name, pattern in table.items() if re.search(pattern, code)]

    def including(*names: str) -> tuple[str, ...]:
        return tuple(f"#include <{name}>" for name in (*names, *needed(_ALSO)))

    choices = [including("torch/types.h")]
    of_torch = set(re.findall(r"\btorch::(\w+)", code)) - _OF_LIBRARY_H
    # torch::empty and the like are not ATen's functions of the same name.
    if of_torch.isdisjoint(ops):
        called = sorted(ops.intersection(re.findall(r"\bat::(\w+)", code)))
        names = (*needed(_BESIDE_TENSOR_H), *(f"ATen/ops/{op}.h" for op in called))
        alias = ("namespace torch { using namespace at; }",) if of_torch else ()
        choices.insert(0, (*including("ATen/core/Tensor.h", *names), *alias))
    return choices


def _replacing(path: Path, text: str, lines: tuple[str, ...] = ()) -> Iterator[IncludeEdit]:
    """An edit for each include of a large header."""
    lexed = lex(text)
    for directive in lexed.directives:
        if (header := directive.header) and header.name in _LARGE:
            line = lexed.data.count(b"\n", 0, directive.start) + 1
            yield IncludeEdit(path, line, header.name, lines, (directive.start, header.end + 1))


def _keeping(member: Member, includers: set[Path]) -> Iterator[IncludeEdit]:
    """The edit that gives a binding the large headers which its own headers lose."""
    found = [edit for path, text in member.texts.items() for edit in _replacing(path, text)]
    lost = {edit.header for edit in found if edit.path in includers}
    lost -= {edit.header for edit in found if edit.path not in includers}
    if lost:
        lines = tuple(f"#include <{name}>" for name in sorted(lost))
        yield IncludeEdit(member.path, 1, "", lines)
