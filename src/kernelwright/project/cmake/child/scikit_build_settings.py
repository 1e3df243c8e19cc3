"""Has scikit-build-core apply the `overrides` of the pyproject.toml in the current folder."""

from __future__ import annotations

import json


def main() -> None:
    try:
        from scikit_build_core.settings.skbuild_read_settings import SettingsReader
    except ModuleNotFoundError:
        print("\nkernelwright-answer null")
        return
    settings = SettingsReader.from_file("pyproject.toml", {}, state="wheel").settings
    # Older releases have no `env`.
    env = {name: as_table(value) for name, value in getattr(settings, "env", {}).items()}
    table = {"cmake": as_table(settings.cmake), "wheel": as_table(settings.wheel), "env": env}
    print("\nkernelwright-answer", json.dumps(table, default=str))


def as_table(settings: object) -> dict[str, object]:
    """The settings that have a value, named as in pyproject.toml."""
    values = {name: getattr(settings, name) for name in dir(settings) if name[0] != "_"}
    return {name.replace("_", "-"): value for name, value in values.items() if value is not None}


if __name__ == "__main__":
    main()
