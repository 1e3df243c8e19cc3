"""toolchain.list, toolchain.fetch and env.exports."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from kernelwright.builder import caches
from kernelwright.checks import Check, Code, Finding
from kernelwright.files import cache_dir, megabytes
from kernelwright.machine.torch import torch_if_usable
from kernelwright.progress import Progress
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import verdict
from kernelwright.stages.targets import (
    configured_target,
    device_backend,
    nearest_version_findings,
)
from kernelwright.toolchain import archs, cuda, rocm
from kernelwright.toolchain.host import find_host
from kernelwright.versions import dotted


def list_toolchains(settings: Settings, progress: Progress) -> Iterator[Check]:
    """List the toolchains found, most preferred first."""
    torch = torch_if_usable(settings)
    site = torch.site if torch else None
    for backend, found in (("rocm", rocm.find_all(site)), ("cuda", cuda.find_all(site))):
        for number, toolchain in enumerate(found, 1):
            summary = f"{toolchain.title} at {toolchain.root} ({toolchain.origin})"
            data = {"version": toolchain.version, "root": toolchain.root}
            yield Check(f"toolchain.list:{backend}:{number}", "pass", summary, data=data)
        if backend == "rocm" and not found:
            yield Check("toolchain.list:rocm", "skip", "none found", (rocm.not_found(None),))
    host = find_host(settings.probe_limit)
    yield Check("toolchain.list:cpu", "pass", f"{host.title} at {host.compiler}")
    sizes = caches.sizes()
    yield Check(
        "toolchain.list:cache",
        "pass",
        f"{megabytes(sum(sizes.values()))} in {cache_dir()}; at most {settings.cache_gigabytes:g} GB "
        "of objects and as much of the rest",
        details=tuple(
            f"{megabytes(size):>7}  {caches.CACHES[name]}" for name, size in sizes.items()
        ),
        data=sizes,
    )


def fetch_toolchain(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Get a ROCm toolchain into the cache, without root."""
    from kernelwright.toolchain import fetch

    torch = torch_if_usable(settings)
    site = torch.site if torch else None
    wanted = settings.rocm or (torch.toolkit if torch and torch.hip else None)
    if wanted is None:
        # With no wish, whatever a build would take fits; below 6.4 that is nothing.
        installed = (found for found in rocm.find_all(site) if not found.home)
        wanted = next((f.release for f in installed if f.release >= (6, 4)), fetch.DEFAULT_VERSION)
    toolchain, downloaded = fetch.fetch(wanted, site, settings, progress)
    state = "fetched into" if downloaded else "already at"
    data = {"version": toolchain.version, "root": toolchain.root, "downloaded": downloaded}
    yield Check("toolchain.fetch", "pass", f"{toolchain.title} {state} {toolchain.root}", data=data)
    if toolchain.release != wanted:
        cause = (
            f"HIP {dotted(wanted)} is not to be had; {toolchain.title} is the nearest of its major."
        )
        fix = "For that very version, install it from AMD and set ROCM_PATH."
        yield verdict(
            "toolchain.fetch:version", [Finding(Code.TOOLCHAIN_VERSION, cause, fix)], "", "warn"
        )


def exports(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Print shell lines for the chosen toolchain: eval "$(invoke env.exports)"."""
    torch = torch_if_usable(settings)
    backend = device_backend(settings, torch)
    target = configured_target(backend, settings, torch)
    toolchain = target.toolchain
    variables = dict(toolchain.env) or {"CXX": os.environ.get("CXX") or str(toolchain.compiler)}
    if backend != "cpu":
        variables[archs.VARIABLES[backend]] = archs.as_variable(target.archs)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if backend != "cpu":
        lines.append(f'export PATH={shlex.quote(str(toolchain.compiler.parent))}:"$PATH"')
    if backend == "rocm" and (findings := nearest_version_findings(toolchain, settings)):
        yield verdict("env.exports:version", findings, "", "warn")
    yield Check("env.exports", "pass", toolchain.title, data={"shell": lines})
