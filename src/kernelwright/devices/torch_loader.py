"""Builds with torch's own `load` or `load_inline`, for `--loader torch` and ext.smoke."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Artifact, Check
from kernelwright.base.choices import one_of
from kernelwright.base.progress import Update
from kernelwright.base.results import Result
from kernelwright.binary.device_code import read_device_code
from kernelwright.builder import torch_loader
from kernelwright.builder.options import BuildOptions
from kernelwright.builder.plan import Plan, Step
from kernelwright.builder.target import Target
from kernelwright.building.compile import Job
from kernelwright.building.failed_commands import build_findings
from kernelwright.devices.choose import HOST, Device
from kernelwright.knowledge.backends import ROCM


def uses_torch_loader(loader: str | None) -> bool:
    return one_of(loader or "ninja", ("ninja", "torch"), "--loader") == "torch"


def run_loader(
    request: Mapping[str, Any], folder: Path, target: Target, device: Device, options: BuildOptions
) -> Result:
    with torch_loader.loader_command(request, folder, target, options.jobs) as (command, env):
        log = folder / "load.log"
        return device.run(command, limit=options.limits.compile, cwd=folder, env=env, log=log)


def load_sets(
    job: Job, plan: Plan, sets: Mapping[str, Sequence[Step]]
) -> Generator[Check, None, Artifact | None]:
    """Build each set of sources, keyed by its check's id. Return the whole library if it built."""
    target, artifact = job.target, None
    if target.cross and target.torch:
        reason = f"torch's loader cannot build for {target.backend} with {target.torch.title}"
        yield Check(job.id(), "skip", f"not built: {reason}; drop --loader to cross-build")
        return None
    home = torch_loader.copy_sources(plan)
    for check_id, steps in sets.items():
        plan.options.progress(Update(doing=f"torch's load of {len(steps)} sources"))
        sources = [step.source for step in steps if step.source]
        whole = len(steps) == len(plan.compiles)
        arguments = torch_loader.load_arguments(plan, home, sources)
        request = {"function": "load", "arguments": arguments, "partial": not whole}
        result = run_loader(request, home / "build", target, HOST, plan.options)
        if not result.ok:
            yield failed_load(check_id, result, job.extension.root, target)
            return None
        if whole:
            library = home / "build" / f"{job.extension.name}.so"
            artifact = Artifact(library, target.backend.name, read_device_code(library).archs)
        summary = f"torch's own load builds it for {target.title}"
        made = (artifact,) if artifact else ()
        yield Check(check_id, "pass", summary, (), result.seconds, result.log, artifacts=made)
    return artifact


def failed_load(check_id: str, result: Result, root: Path, target: Target) -> Check:
    findings = tuple(build_findings(result, root, rocm=target.backend is ROCM))
    summary = f"torch's loader {'does not finish' if result.timed_out else 'fails'}"
    return Check(check_id, result.status, summary, findings, result.seconds, result.log)
