"""Picks the file that describes a project, and applies `[tool.kernelwright]` on top of it."""

from __future__ import annotations

from dataclasses import replace

from kernelwright.backends import BACKENDS
from kernelwright.errors import NoProject, UsageError
from kernelwright.project.model import Extension, Project, Request, Source, absolute, identifier
from kernelwright.project.readers import bare_folders, build_toml, script, settings_table

# The first reader that recognises the project is used.
READERS = (settings_table.READER, build_toml.READER, script.READER, bare_folders.READER)
DESCRIPTIONS = tuple(name for reader in READERS for name in reader.files)


def read_project(request: Request) -> Project:
    project = _describe(request)
    is_alone = len(project.extensions) == 1
    extensions = (_apply_settings(each, request, is_alone) for each in project.extensions)
    project = replace(project, extensions=tuple(extensions))
    if "backends" in request.config:
        return replace(project, backends=tuple(BACKENDS[n] for n in request.config["backends"]))
    return project


def _describe(request: Request) -> Project:
    for reader in READERS:
        if project := reader.read(request):
            return project
    *most, last = (*DESCRIPTIONS, *(f"{name}/" for reader in READERS for name in reader.folders))
    cmake = " CMake is not supported." if (request.root / "CMakeLists.txt").is_file() else ""
    raise NoProject(
        f"{request.root} holds no extension: no {', '.join(most)} or {last} describes one.{cmake} "
        "Name its files in `sources` under [tool.kernelwright], or use --project."
    )


def _apply_settings(extension: Extension, request: Request, is_alone: bool) -> Extension:
    config, root = request.config, request.root

    def with_flags(source: Source) -> Source:
        extra = request.listed("device-flags" if source.on_device else "cxx-flags")
        return replace(source, flags=(*source.flags, *extra))

    name = config.get("name", extension.name) if is_alone else extension.name
    if name != identifier(name):
        raise UsageError(f"tool.kernelwright.name must be a C identifier, not '{name}'.")
    includes = (absolute(root, folder) for folder in request.listed("include"))
    return replace(
        extension,
        name=name,
        sources=tuple(map(with_flags, extension.sources)),
        includes=(*extension.includes, *includes),
        link_flags=(*extension.link_flags, *request.listed("link-flags")),
        archs=tuple(config.get(request.backend.name, {}).get("archs", extension.archs)),
        verify=absolute(root, config["verify"]) if "verify" in config else None,
    )
