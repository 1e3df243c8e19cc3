"""Makes a project's static libraries as a part of the link, which then takes what it needs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwright.base.stamps import digest

# Each argument before `--` is an archive and its objects. Those names are ours, and plain.
_THEN_LINK = (
    'while [ "$1" != -- ]; do rm -f "${1%% *}" && ar qcsD $1 || exit; shift; done; shift; exec "$@"'
)


def link_command(
    linker: Sequence[str],
    objects: Mapping[Path, str],
    archives: Mapping[Path, Sequence[Path]],
    words: Sequence[str],
) -> tuple[str, ...]:
    """`objects` are by source. `words` name the `archives` by the paths of the project's build."""
    recipes = []
    for path, sources in archives.items():
        members = [objects[source] for source in sources if source in objects]
        stem = re.sub(r"\W", "_", path.stem, flags=re.ASCII)[:60]
        name = f"obj/{stem}-{digest(members)}.a"
        recipes.append(" ".join([name, *members]))
        words = [word.replace(str(path), name) for word in words]
    archived = {source for sources in archives.values() for source in sources}
    command = (*linker, *(name for path, name in objects.items() if path not in archived), *words)
    return ("sh", "-c", _THEN_LINK, "link", *recipes, "--", *command) if recipes else command
