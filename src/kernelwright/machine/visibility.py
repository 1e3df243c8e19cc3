"""How the *_VISIBLE_DEVICES variables narrow and reorder the GPUs.

ROCR_VISIBLE_DEVICES filters first, and the runtime drops the GPUs that it does not know.
HIP_VISIBLE_DEVICES, or CUDA_VISIBLE_DEVICES where that is unset, then indexes into what is left.
An empty value hides everything.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine.amd_models import is_dropped
from kernelwright.machine.kfd import KfdNode

ROCR, HIP, CUDA = "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"
ORDINAL = "GPU_DEVICE_ORDINAL"


def runtime_list(backend: Backend, env: Mapping[str, str]) -> str | None:
    """The list that the backend's runtime applies last, if any is set."""
    return next((env[name] for name in backend.visibility_variables if name in env), None)


def visible_nodes(
    nodes: Sequence[KfdNode], env: Mapping[str, str], *, is_rocm_6: bool = False
) -> list[tuple[int, KfdNode]]:
    """The visible GPUs in order, each with the index that names it in HIP_VISIBLE_DEVICES."""
    after_rocr = [nodes[i] for i in _positions(env.get(ROCR), nodes, is_rocr=True)]
    counted = [node for node in after_rocr if not is_dropped(node, env, is_rocm_6=is_rocm_6)]
    return [(i, counted[i]) for i in _positions(runtime_list(ROCM, env), counted, is_rocr=False)]


def entries(backend: Backend, count: int, env: Mapping[str, str]) -> list[str]:
    """The *_VISIBLE_DEVICES entry for each of `count` visible GPUs, if the topology is not known."""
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


def _positions(listed: str | None, nodes: Sequence[KfdNode], *, is_rocr: bool) -> list[int]:
    """An invalid entry ends the list. ROCr also stops at a repeat, which HIP skips."""
    if listed is None:
        return list(range(len(nodes)))
    positions: list[int] = []
    for entry in listed.split(","):
        position = _rocr_position(entry, nodes) if is_rocr else _hip_position(entry, nodes)
        if position is None or (is_rocr and position in positions):
            break
        if position not in positions:
            positions.append(position)
    return positions


def _rocr_position(entry: str, nodes: Sequence[KfdNode]) -> int | None:
    """ROCr ignores spaces and letter case, and rejects an id that several GPUs share."""
    entry = entry.strip().upper()
    if not re.fullmatch(r"GPU-[0-9A-F]+", entry):
        return _index(entry, len(nodes))
    matches = [i for i, node in enumerate(nodes) if node.uuid.upper().startswith(entry)]
    return matches[0] if len(matches) == 1 else None


def _hip_position(entry: str, nodes: Sequence[KfdNode]) -> int | None:
    """HIP takes the first GPU with the id. The partitions of an MI300X can share one."""
    if not entry.startswith("GPU-"):
        return _index(entry, len(nodes))
    return next((i for i, n in enumerate(nodes) if (n.uuid or "GPU-XX").startswith(entry)), None)


def _index(entry: str, count: int) -> int | None:
    return int(entry) if re.fullmatch(r"0|[1-9][0-9]{0,5}", entry) and int(entry) < count else None
