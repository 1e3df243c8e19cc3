"""toolchain.list: lists the toolchains on this machine, and the sizes of the caches."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Check
from kernelwright.base.text import megabytes
from kernelwright.builder import caches
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import CPU, GPU_BACKENDS, ROCM
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, PYTHON
from kernelwright.toolchain import rocm
from kernelwright.toolchain.find import installed_toolkits
from kernelwright.toolchain.model import Toolchain


@stage("toolchain.list", options=(*COMMON, PYTHON))
def list_toolchains(context: Context) -> Iterator[Check]:
    """List the toolchains found."""
    for backend in GPU_BACKENDS:
        found = installed_toolkits(backend, context.torch_if_usable())
        for number, toolchain in enumerate(found, 1):
            summary = f"{toolchain.title} at {toolchain.root} ({toolchain.origin})"
            data = {"version": toolchain.version, "root": toolchain.root}
            notes = tuple(_notes(toolchain))
            yield Check(
                f"toolchain.list:{backend}:{number}", "pass", summary, details=notes, data=data
            )
        if backend is ROCM and not found:
            yield Check("toolchain.list:rocm", "skip", "none found", (rocm.not_found(None),))
    host = context.toolchain(CPU)
    yield Check("toolchain.list:cpu", "pass", f"{host.title} at {host.compiler}")
    sizes = caches.sizes()
    yield Check(
        "toolchain.list:cache",
        "pass",
        f"{megabytes(sum(sizes.values()))} in {cache_dir()}; the limit is "
        f"{context.settings.cache_gigabytes:g} GB for ccache, and the same for all other caches",
        details=tuple(
            f"{megabytes(size):>7}  {caches.CACHES[name]}" for name, size in sizes.items()
        ),
        data=sizes,
    )


def _notes(toolchain: Toolchain) -> Iterator[str]:
    if toolchain.backend is ROCM and toolchain.release < rocm.OLDEST:
        yield "too old to be chosen, unless --rocm or ROCM_PATH names it"
    if toolchain.missing_parts:
        yield f"chosen last: {toolchain.missing_parts.cause} {toolchain.missing_parts.fix}"
