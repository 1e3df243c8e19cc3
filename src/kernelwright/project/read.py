"""Picks the file that describes a project, and lays `[tool.kernelwright]` over what it says."""

from __future__ import annotations

from dataclasses import replace

from kernelwright.errors import NoProject, UsageError
from kernelwright.project import table
from kernelwright.project.model import Extension, Project, Source, absolute, identifier
from kernelwright.settings import Settings


def read_project(settings: Settings, backend: str) -> Project:
    project = _describe(settings, backend)
    is_alone = len(project.extensions) == 1
    return replace(
        project,
        extensions=tuple(
            _configured(each, settings, backend, is_alone) for each in project.extensions
        ),
        backends=tuple(settings.config.get("backends", project.backends)),
    )


def _describe(settings: Settings, backend: str) -> Project:
    root = settings.root
    if table.names_sources(settings.config):
        return table.read_table(root, settings.config, backend)
    if (root / "build.toml").is_file():
        from kernelwright.project.build_toml import read_build_toml

        return read_build_toml(root, backend, table.listed(settings.config, backend, "include"))
    for script in (root / "setup.py", root / "build.py"):
        if script.is_file():
            from kernelwright.project import scripts

            if scripts.may_build(script) and (
                project := scripts.read_script(script, settings, backend)
            ):
                return project
    if any((root / folder).is_dir() for folder in table.BARE_FOLDERS):
        return table.read_bare(root, backend)
    cmake = " CMake is not supported." if (root / "CMakeLists.txt").is_file() else ""
    raise NoProject(
        f"{root} holds no extension: no build.toml, setup.py, build.py, csrc/ or torch-ext/ describes "
        f"one.{cmake} Name its files in `sources` under [tool.kernelwright], or use --project."
    )


def _configured(
    extension: Extension, settings: Settings, backend: str, is_alone: bool
) -> Extension:
    config, root = settings.config, settings.root

    def listed(key: str) -> tuple[str, ...]:
        return table.listed(config, backend, key)

    def with_flags(source: Source) -> Source:
        extra = listed("device-flags" if source.on_device else "cxx-flags")
        return replace(source, flags=(*source.flags, *extra))

    name = config.get("name", extension.name) if is_alone else extension.name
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
