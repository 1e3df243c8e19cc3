"""toolchain.fetch: downloads a ROCm toolchain into the cache."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.progress import Update
from kernelwright.base.versions import Release, named_version
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine.torch import Torch
from kernelwright.registry.declare import stage
from kernelwright.registry.options import ARCH, COMMON, JOBS, PYTHON, ROCM_VERSION, Option
from kernelwright.stages.toolchain.fetch.pch import precompile_usual
from kernelwright.toolchain import rocm
from kernelwright.toolchain.find import installed_toolkits
from kernelwright.toolchain.model import Toolchain

_MIRROR_SETTINGS = ("debian-mirror", "debian-keyring", "amd-mirror", "amd-key", "rocm-sdk-index")
_PRECOMPILE = Option("precompile", bool, "Also precompile torch's headers for the usual flags.")


@stage("toolchain.fetch", options=(*COMMON, ROCM_VERSION, PYTHON, ARCH, JOBS, _PRECOMPILE))
def fetch_toolchain(context: Context, precompile: bool = False) -> Iterator[Check]:
    """Get a ROCm toolchain, without root."""
    # Imported here, since every task imports this module and no other task downloads.
    from kernelwright.stages.toolchain.fetch.probe import probe_toolchain
    from kernelwright.toolchain.fetch import DEFAULT_VERSION, FetchRequest, fetch
    from kernelwright.toolchain.fetch.sources import Mirrors

    host_problems: list[Finding] = []

    def probe(toolchain: Toolchain) -> None:
        context.progress(Update(doing=f"compiling a kernel with {toolchain.title}"))
        host_problems.extend(probe_toolchain(toolchain, context.limits.compile))

    torch = context.torch_if_usable()
    wanted = context.settings.rocm or _fitting_version(torch) or DEFAULT_VERSION
    request = FetchRequest(
        wanted=wanted,
        site=torch.site if torch else None,
        archs=sorted(set(context.survey().amd_archs)) or ROCM.default_archs,
        mirrors=Mirrors(*map(context.settings.text, _MIRROR_SETTINGS)),
        probe=probe,
    )
    fetched = fetch(request, context.limits, context.progress)
    toolchain, downloaded = fetched.toolchain, fetched.was_downloaded
    yield Check(
        "toolchain.fetch",
        "pass",
        f"{toolchain.title} {'fetched into' if downloaded else 'already at'} {toolchain.root}",
        details=tuple(f"not from {error}" for error in fetched.source_errors),
        data={"version": toolchain.version, "root": toolchain.root, "downloaded": downloaded},
    )
    if host_problems:
        yield problem("toolchain.fetch:probe", host_problems, "warn")
    if not toolchain.rocm_versions.fits(wanted):
        cause = (
            f"{named_version(wanted)} is not available. The nearest version is {toolchain.title}."
        )
        fix = "For the exact version, install it from AMD and set ROCM_PATH."
        yield problem(
            "toolchain.fetch:version", [Finding(Code.TOOLCHAIN_VERSION, cause, fix)], "warn"
        )
    if precompile:
        yield from precompile_usual(context, "toolchain.fetch:precompile")


def _fitting_version(torch: Torch | None) -> Release | None:
    """That of a ROCm torch. With any other torch, a recent ROCm that is installed is enough."""
    if torch and torch.rocm_versions:
        return torch.rocm_versions.option
    installed = rocm.rank(installed_toolkits(ROCM, torch), None)
    return next((each.rocm_versions.option for each in installed if not each.home), None)
