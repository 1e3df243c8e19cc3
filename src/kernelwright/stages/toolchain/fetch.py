"""toolchain.fetch: downloads a ROCm toolchain into the cache."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.backends import ROCM
from kernelwright.checks import Check, Code, Finding, problem
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, PYTHON, ROCM_VERSION
from kernelwright.toolchain.find import installed_toolkits
from kernelwright.versions import dotted, fits
from kernelwright.workflow.run import Run


@stage("toolchain.fetch", options=(*COMMON, ROCM_VERSION, PYTHON))
def fetch_toolchain(run: Run) -> Iterator[Check]:
    """Get a ROCm toolchain, without root."""
    # Imported here, since every task imports this module and no other task downloads.
    from kernelwright.toolchain.fetch import DEFAULT_VERSION, Mirrors, fetch

    torch, text = run.torch_if_usable(), run.settings.text
    wanted = run.settings.rocm or (torch.toolkit if torch and torch.hip else None)
    if wanted is None:
        # If no version was asked for, any installed ROCm from 6.4 on is enough.
        installed = (found.release for found in installed_toolkits(ROCM, torch) if not found.home)
        wanted = next((release for release in installed if release >= (6, 4)), DEFAULT_VERSION)
    mirrors = Mirrors(text("debian-mirror"), text("debian-keyring"), text("rocm-sdk-index"))
    site = torch.site if torch else None
    toolchain, downloaded = fetch(wanted, site, mirrors, run.limits, run.progress)
    state = "fetched into" if downloaded else "already at"
    data = {"version": toolchain.version, "root": toolchain.root, "downloaded": downloaded}
    yield Check("toolchain.fetch", "pass", f"{toolchain.title} {state} {toolchain.root}", data=data)
    if not fits(toolchain.release, wanted):
        cause = f"HIP {dotted(wanted)} is not available. The nearest version is {toolchain.title}."
        fix = "For the exact version, install it from AMD and set ROCM_PATH."
        yield problem(
            "toolchain.fetch:version", [Finding(Code.TOOLCHAIN_VERSION, cause, fix)], "warn"
        )
