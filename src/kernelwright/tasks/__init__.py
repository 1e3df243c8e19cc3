"""The Invoke tasks. A repository adopts them with `from kernelwright.tasks import namespace`."""

from __future__ import annotations

from collections.abc import Sequence

from invoke.collection import Collection

from kernelwright.tasks.options import BUILD, COMMON, SELECTION, TOOLCHAIN
from kernelwright.tasks.runner import stage_task

__all__ = ["namespace"]

namespace = Collection()


def _add(name: str, stage: str, summary: str, options: Sequence[str], *own: str) -> None:
    group, _, leaf = name.rpartition(".")
    if group and group not in namespace.collections:
        namespace.add_collection(Collection(group))
    collection = namespace.collections[group] if group else namespace
    collection.add_task(stage_task(name, stage, summary, options, *own), leaf)


# fmt: off
_add("doctor", "doctor.doctor", "Run every stage, then name the first cause and its fix.", BUILD, "command")
_add("explain", "doctor.explain", "Diagnose a saved build log.", COMMON, "log")

_add("env.check", "environment.check_environment", "Check torch, compilers, GPUs and variables.", BUILD)
_add("env.gpus", "selection.list_gpus", "List the GPUs, and select among them.", (*TOOLCHAIN, *SELECTION))
_add("env.exports", "toolchains.exports", "Print shell exports for the toolchain.", (*TOOLCHAIN, "arch"))

_add("toolchain.list", "toolchains.list_toolchains", "List the toolchains found.", (*COMMON, "python"))
_add("toolchain.fetch", "toolchains.fetch_toolchain", "Get a ROCm toolchain, without root.",
     (*COMMON, "rocm", "python"))

_add("hip.compile", "probes.hip_compile", "Compile, link and run a kernel without torch.", BUILD)
_add("ext.smoke", "probes.ext_smoke", "Build small extensions with torch's own loader.", BUILD)
_add("ext.headers", "headers.headers", "Measure what torch's headers cost, and who pays.", BUILD)
_add("roctx.smoke", "markers.roctx_smoke", "Try ROCTX and NVTX markers.", (*TOOLCHAIN, *SELECTION))

_add("build.sources", "build.sources", "Show the project as it was understood.", BUILD)
_add("build.each", "narrowing.each", "Compile each source alone.", BUILD)
_add("build.incremental", "narrowing.incremental", "Link growing sets of sources.", BUILD, "loader")
_add("build.full", "build.full", "Build the whole library, then verify it.", BUILD, "no_verify", "loader")
_add("build.inspect", "inspection.inspect", "Show what a library holds and needs.", TOOLCHAIN)
_add("build.clean", "build.clean", "Remove what the tool made, and nothing else.", COMMON, "locks", "lock")
# fmt: on
