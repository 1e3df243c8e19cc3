"""AMD GPUs as the kernel driver (KFD) lists them, which needs neither ROCm nor torch."""

from __future__ import annotations

import errno
import os
import re
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.text import read_text
from kernelwright.machine.system import system_path

_NODES = "/sys/devices/virtual/kfd/kfd/topology/nodes"
# The errors for a GPU that a container or a job's cgroup withholds. The runtime skips such a GPU.
_WITHHELD = (errno.ENOENT, errno.EPERM)


@dataclass(frozen=True)
class KfdNode:
    arch: str
    uuid: str
    # The N of HSA_OVERRIDE_GFX_VERSION_N. CPU nodes count towards it, and withheld GPUs do not.
    number: int = 0


@dataclass(frozen=True)
class Topology:
    # The GPUs that were given to this machine, container or job, in the runtime's order.
    nodes: tuple[KfdNode, ...] = ()
    # How many of the host's GPUs were not given to this container or job.
    withheld: int = 0
    # Device files that this user cannot open. Even one makes the runtime lose every GPU.
    inaccessible: tuple[str, ...] = ()

    @property
    def usable_nodes(self) -> tuple[KfdNode, ...]:
        return () if self.inaccessible else self.nodes


def read_topology() -> Topology:
    nodes, inaccessible = [], []
    kept = withheld = 0
    for folder in _node_folders():
        try:
            values = _properties(folder)
        except OSError as error:
            # Only a GPU node's files give EPERM.
            withheld += error.errno == errno.EPERM
            continue
        if values.get("simd_count"):
            render_node = system_path(f"/dev/dri/renderD{values.get('drm_render_minor', 0)}")
            open_error = _open_error(render_node)
            if open_error in _WITHHELD:
                withheld += 1
                continue
            if open_error:
                inaccessible.append(str(render_node))
            nodes.append(_node(values, kept))
        kept += 1
    if nodes and _open_error(system_path("/dev/kfd")):
        inaccessible.insert(0, str(system_path("/dev/kfd")))
    return Topology(tuple(nodes), withheld, tuple(inaccessible))


def _node_folders() -> list[Path]:
    try:
        numbered = [folder for folder in system_path(_NODES).iterdir() if folder.name.isdigit()]
    except OSError:
        return []
    return sorted(numbered, key=lambda folder: int(folder.name))


def _properties(folder: Path) -> dict[str, int]:
    pairs = re.findall(r"^(\w+)[ \t]+(\d+)[ \t]*$", read_text(folder / "properties"), re.MULTILINE)
    return {name: int(number) for name, number in pairs}


def _open_error(device: Path) -> int | None:
    # Open it rather than test its mode, since a cgroup can deny a device whose permissions look right.
    try:
        os.close(os.open(device, os.O_RDWR | os.O_NONBLOCK))
    except OSError as error:
        return error.errno
    return None


def _node(values: dict[str, int], number: int) -> KfdNode:
    major, rest = divmod(values.get("gfx_target_version", 0), 10000)
    unique = values.get("unique_id", 0)
    arch = f"gfx{major}{rest // 100:x}{rest % 100:x}"
    return KfdNode(arch, f"GPU-{unique:016x}" if unique else "", number)
