"""How the *_VISIBLE_DEVICES variables narrow and reorder the GPUs.

ROCR_VISIBLE_DEVICES filters first. HIP_VISIBLE_DEVICES, or CUDA_VISIBLE_DEVICES where that is
unset, then indexes into what is left. An empty value hides everything.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kernelwright.backends import ROCM, Backend
from kernelwright.machine.kfd import Node

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
ORDINAL = "GPU_DEVICE_ORDINAL"


def runtime_list(backend: Backend, env: Mapping[str, str]) -> str | None:
    """The list that the backend's runtime applies last, if any is set."""
    return next((env[name] for name in backend.visibility_variables if name in env), None)


def visible_nodes(nodes: Sequence[Node], env: Mapping[str, str]) -> list[tuple[int, Node]]:
    """The visible GPUs in order, each with the index that names it in HIP_VISIBLE_DEVICES."""
    after_rocr = [nodes[i] for i in _positions(env.get(ROCR), nodes, lenient=True)]
    return [(i, after_rocr[i]) for i in _positions(runtime_list(ROCM, env), after_rocr)]


def entries(backend: Backend, count: int, env: Mapping[str, str]) -> list[str]:
    """The entry that names each of `count` visible GPUs, where the topology is not known."""
    listed = runtime_list(backend, env)
    if listed is None:
        return [str(index) for index in range(count)]
    return list(dict.fromkeys(filter(None, listed.split(","))))[:count]


def restricted_to(backend: Backend, chosen: Sequence[str]) -> dict[str, str | None]:
    """Variables that leave only `chosen` visible. ROCR's is left alone: a scheduler sets it."""
    changes: dict[str, str | None] = dict.fromkeys(backend.visibility_variables, ",".join(chosen))
    if HIP in changes:
        changes[ORDINAL] = None
    return changes


def _positions(listed: str | None, nodes: Sequence[Node], *, lenient: bool = False) -> list[int]:
    """An invalid entry ends the list. ROCr trims spaces and stops at a repeat; HIP skips it."""
    if listed is None:
        return list(range(len(nodes)))
    positions: list[int] = []
    for entry in listed.split(","):
        position = _position(entry.strip() if lenient else entry, nodes)
        if position is None or (lenient and position in positions):
            break
        if position not in positions:
            positions.append(position)
    return positions


def _position(entry: str, nodes: Sequence[Node]) -> int | None:
    if re.fullmatch(r"0|[1-9][0-9]{0,5}", entry):
        return int(entry) if int(entry) < len(nodes) else None
    if not re.fullmatch(r"GPU-[0-9a-f]+", entry, re.IGNORECASE):
        return None
    matches = [i for i, node in enumerate(nodes) if node.uuid.lower().startswith(entry.lower())]
    return matches[0] if len(matches) == 1 else None
