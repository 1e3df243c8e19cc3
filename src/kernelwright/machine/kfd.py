"""AMD GPUs as the kernel driver lists them, which needs neither ROCm nor torch."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from kernelwright.machine.system import kernel_text, system_path

_NODES = "/sys/devices/virtual/kfd/kfd/topology/nodes"


@dataclass(frozen=True)
class Node:
    arch: str
    uuid: str
    render_node: Path


def nodes() -> list[Node]:
    """The GPUs given to this machine or container, in the runtime's order."""
    try:
        numbered = [folder for folder in system_path(_NODES).iterdir() if folder.name.isdigit()]
    except OSError:
        return []
    found = (_read_node(folder) for folder in sorted(numbered, key=lambda f: int(f.name)))
    # A container sees the topology of the whole host, but only its own render nodes.
    return [node for node in found if node and node.render_node.exists()]


def usable_nodes() -> list[Node]:
    if not _can_open(system_path("/dev/kfd")):
        return []
    return [node for node in nodes() if _can_open(node.render_node)]


def closed_devices() -> list[Path]:
    """The device files that this user cannot open, if that leaves no GPU usable."""
    present = nodes()
    if not present or usable_nodes():
        return []
    devices = [system_path("/dev/kfd"), *(node.render_node for node in present)]
    return [device for device in devices if not _can_open(device)]


def _can_open(device: Path) -> bool:
    # Really opened, since a cgroup can refuse a device whose permissions look right.
    try:
        os.close(os.open(device, os.O_RDWR | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _read_node(folder: Path) -> Node | None:
    pairs = re.findall(
        r"^(\w+)[ \t]+(\d+)[ \t]*$", kernel_text(folder / "properties"), re.MULTILINE
    )
    values = {name: int(number) for name, number in pairs}
    if not values.get("simd_count"):
        return None
    major, rest = divmod(values.get("gfx_target_version", 0), 10000)
    unique = values.get("unique_id", 0)
    return Node(
        arch=f"gfx{major}{rest // 100:x}{rest % 100:x}",
        uuid=f"GPU-{unique:016x}" if unique else "",
        render_node=system_path(f"/dev/dri/renderD{values.get('drm_render_minor', 0)}"),
    )
