"""The Invoke tasks. A repository adopts them with `from kernelwright.tasks import namespace`."""

from __future__ import annotations

from invoke.collection import Collection

from kernelwright.stages.catalogue import TASKS
from kernelwright.tasks.runner import stage_task

__all__ = ["namespace"]


def _collect() -> Collection:
    top = Collection()
    for name, spec in TASKS.items():
        group, _, leaf = name.rpartition(".")
        if group and group not in top.collections:
            top.add_collection(Collection(group))
        (top.collections[group] if group else top).add_task(stage_task(name, spec), leaf)
    return top


namespace = _collect()
