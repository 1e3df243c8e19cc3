"""The Invoke tasks. A repository adopts them with `from kernelwright.tasks import namespace`."""

from __future__ import annotations

from collections.abc import Sequence

from invoke.collection import Collection

from kernelwright.tasks.options import BUILD, COMMON, TOOLCHAIN
from kernelwright.tasks.runner import stage_task

__all__ = ["namespace"]

namespace = Collection()


def _add(name: str, stage: str, summary: str, options: Sequence[str], *own: str) -> None:
    group, _, leaf = name.rpartition(".")
    if group and group not in namespace.collections:
        namespace.add_collection(Collection(group))
    collection = namespace.collections[group] if group else namespace
    collection.add_task(stage_task(name, stage, summary, options, *own), leaf)


_add(
    "env.exports",
    "toolchains.exports",
    "Print shell exports for the toolchain.",
    (*TOOLCHAIN, "arch"),
)
_add(
    "toolchain.list",
    "toolchains.list_toolchains",
    "List the toolchains found.",
    (*COMMON, "python"),
)
_add(
    "toolchain.fetch",
    "toolchains.fetch_toolchain",
    "Get a ROCm toolchain, without root.",
    (*COMMON, "rocm", "python"),
)
_add("build.sources", "build.sources", "Show the project as it was understood.", BUILD)
_add("build.full", "build.full", "Build the whole library, then verify it.", BUILD, "no_verify")
_add("build.inspect", "inspection.inspect", "Show what a library holds and needs.", TOOLCHAIN)
_add("build.clean", "build.clean", "Remove what the tool made, and nothing else.", COMMON)
