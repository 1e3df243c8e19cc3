"""Picks the file that describes a project, and applies `[tool.kernelwright]` on top of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.knowledge.backends import BACKENDS
from kernelwright.project.cmake import reader as cmake
from kernelwright.project.elsewhere import what_would_describe
from kernelwright.project.model import Extension, Project, absolute, identifier
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.readers import bare_folders, settings_table
from kernelwright.project.readers.build_toml import reader as build_toml
from kernelwright.project.readers.python_only import python_only, sign_of_extension
from kernelwright.project.response_files import ResponseFiles
from kernelwright.project.script import reader as script

# The first reader that recognises the project is used.
READERS: tuple[Reader, ...] = tuple(
    each.READER for each in (settings_table, build_toml, script, cmake, bare_folders)
)
DESCRIPTIONS = tuple(name for reader in READERS for name in reader.files)


def read_project(request: ReadRequest) -> Project:
    project = _describe(request)
    is_alone = len(project.extensions) == 1
    extensions = (with_settings(each, request, is_alone) for each in project.extensions)
    project = replace(project, extensions=tuple(extensions))
    if request.config.backends is not None:
        return replace(project, backends=tuple(BACKENDS[n] for n in request.config.backends))
    return project


def _describe(request: ReadRequest) -> Project:
    if request.script:
        return _read_named(request, request.script)
    for reader in READERS:
        if project := reader.read(request):
            if reader is bare_folders.READER:
                # Bare folders are only a guess at what another file may describe.
                ignored = (replace(each, code=Code.PASSED_OVER) for each in _why_ignored(request))
                return replace(project, warnings=(*ignored, *project.warnings), is_guess=True)
            return project
    findings = list(_why_ignored(request))
    if failures := [finding for finding in findings if finding.code != Code.PASSED_OVER]:
        raise Failure(failures[0])
    sign = sign_of_extension(request.python_kernels)
    if not sign and (project := python_only(request, "its Python files")):
        return project
    *most, last = (*DESCRIPTIONS, *(f"{name}/" for reader in READERS for name in reader.folders))
    sentences = [
        f"{request.root} holds no extension: no {', '.join(most)} or {last} describes one.",
        *(finding.cause for finding in findings),
        *what_would_describe(request.root),
        "Name its files in `sources` under [tool.kernelwright], or use --project.",
    ]
    if sign and request.python_kernels.exist:
        sentences.append(
            f"Its Python has kernels too, but {sign} looks like a part of an extension. "
            "If there is none, set `sources = []`."
        )
    elif not sign:
        sentences.append("It has no Triton kernel either, and does not call torch.compile.")
    raise NoProject(" ".join(sentences))


def _read_named(request: ReadRequest, path: Path) -> Project:
    """In a project with no extension, a script that loads none is there to launch its kernels."""
    try:
        return script.read_named(request, path)
    except NoProject:
        if sign_of_extension(request.python_kernels):
            raise
        if project := python_only(request, "its Python files"):
            return project
        raise


def _why_ignored(request: ReadRequest) -> Iterator[Finding]:
    return (finding for reader in READERS for finding in reader.why_ignored(request))


def with_settings(extension: Extension, request: ReadRequest, is_alone: bool) -> Extension:
    config, root = request.config, request.root
    response_files = ResponseFiles(root)

    @cache
    def flags_of(on_device: bool, own: tuple[str, ...]) -> tuple[str, ...]:
        extra = request.listed("device-flags" if on_device else "cxx-flags")
        return response_files.expand((*own, *extra))

    name = config.name if is_alone and config.name is not None else extension.name
    if name != identifier(name):
        raise UsageError(f"tool.kernelwright.name must be a C identifier, not '{name}'.")
    includes = tuple(absolute(root, folder) for folder in request.listed("include"))
    call = extension.hipify
    return replace(
        extension,
        name=name,
        sources=tuple(replace(s, flags=flags_of(s.on_device, s.flags)) for s in extension.sources),
        includes=(*extension.includes, *includes),
        link_flags=response_files.expand((*extension.link_flags, *request.listed("link-flags"))),
        response_files=(*extension.response_files, *response_files.read),
        hipify=call
        and replace(call, searched=(*call.searched, *includes), listed=(*call.listed, *includes)),
        archs=config.archs_for(request.backend, extension.archs),
        verify=None if config.verify is None else absolute(root, config.verify),
    )
