"""Picks the file that describes a project, and lays `[tool.kernelwright]` over what it says."""

from __future__ import annotations

from dataclasses import replace

from kernelwright.model import UsageError
from kernelwright.project import table
from kernelwright.project.model import Extension, Project, Source, absolute, identifier
from kernelwright.settings import Settings


class NoProject(UsageError):
    """The folder describes no extension."""


def read_project(settings: Settings, backend: str) -> Project:
    project = _describe(settings, backend)
    return replace(
        project,
        extensions=tuple(_configured(each, settings, backend) for each in project.extensions),
        backends=tuple(settings.config.get("backends", project.backends)),
    )


def _describe(settings: Settings, backend: str) -> Project:
    root = settings.root
    if table.names_sources(settings.config):
        return table.read_table(root, settings.config, backend)
    if any((root / folder).is_dir() for folder in table.BARE_FOLDERS):
        return table.read_bare(root, backend)
    raise NoProject(
        f"{root} holds no extension: there is no csrc/ or torch-ext/ folder, and no "
        "`sources` under [tool.kernelwright] in a pyproject.toml. Name the project with --project."
    )


def _configured(extension: Extension, settings: Settings, backend: str) -> Extension:
    config, root = settings.config, settings.root

    def listed(key: str) -> tuple[str, ...]:
        return table.listed(config, backend, key)

    def with_flags(source: Source) -> Source:
        extra = listed("device-flags" if source.on_device else "cxx-flags")
        return replace(source, flags=(*source.flags, *extra))

    name = config.get("name", extension.name)
    if name != identifier(name):
        raise UsageError(f"tool.kernelwright.name must be a C identifier, not '{name}'.")
    return replace(
        extension,
        name=name,
        sources=tuple(map(with_flags, extension.sources)),
        includes=(*extension.includes, *(absolute(root, name) for name in listed("include"))),
        link_flags=(*extension.link_flags, *listed("link-flags")),
        archs=tuple(config.get(backend, {}).get("archs", extension.archs)),
        verify=absolute(root, config["verify"]) if "verify" in config else None,
    )
