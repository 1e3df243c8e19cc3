"""The end of a build: the library's targets, its symbols, and its results where it can run."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright import process
from kernelwright.binary import elf, linkage
from kernelwright.builder.plan import Plan
from kernelwright.builder.target import Target
from kernelwright.checks import Artifact, Check, Code, Finding
from kernelwright.diagnose import symbols
from kernelwright.errors import Failure
from kernelwright.results import Result
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import lacking_hardware, verdict
from kernelwright.stages.placement import place
from kernelwright.stages.targets import Job

# In every process that has imported torch, whether or not a library names them.
TORCH_LIBRARIES = ("libtorch_global_deps.so", "libstdc++.so.6")
MOST_SYMBOLS = 8


def verify(job: Job, plan: Plan, artifact: Artifact, settings: Settings) -> Iterator[Check]:
    library = elf.read_library(artifact.path)
    static = [
        *([targets_check(job, artifact)] if job.target.backend != "cpu" else []),
        symbols_check(job.id("symbols"), job.target, library, settings),
        *_module_checks(job, library),
    ]
    yield from static
    if any(check.failed for check in static):
        yield Check(job.id("run"), "skip", "compiled, not run: it would not load")
    else:
        yield _run_check(job, plan, artifact, settings)


def targets_check(job: Job, artifact: Artifact) -> Check:
    def plain(arch: str) -> str:
        return arch.partition(":")[0].rstrip("af") if "_" in arch else arch.partition(":")[0]

    held = ", ".join(artifact.archs)
    missing = [arch for arch in job.target.archs if plain(arch) not in map(plain, artifact.archs)]
    if not artifact.archs:
        # clang writes no bundle for a file without kernels, as when all of it calls hipBLASLt.
        return Check(job.id("targets"), "pass", "no source holds a kernel, so there is no GPU code")
    cause = f"{artifact.path.name} holds code for {held}, but none for {', '.join(missing)}."
    fix = "Remove the target flags from the project's own flags; choose targets with --arch."
    findings = [Finding(Code.ARCH_MISSING, cause, fix)] if missing else []
    return verdict(job.id("targets"), findings, f"the binary holds code for {held}")


def symbols_check(check_id: str, target: Target, library: elf.Library, settings: Settings) -> Check:
    folders = [*(target.torch.library_dirs if target.torch else ()), *target.toolchain.library_dirs]
    unmet = linkage.unmet_needs(library, folders, TORCH_LIBRARIES)
    names = linkage.demangle(unmet.symbols, settings.probe_limit)
    deferred = [name for name in names if target.cross and symbols.needs_gpu_torch(name)]
    findings = unmet_findings(unmet, [name for name in names if name not in deferred])
    summary = f"{len(library.undefined) - len(deferred)} imported symbols resolve"
    summary += f"; {len(deferred)} left to a {target.backend} torch" if deferred else ""
    return verdict(check_id, findings, summary)


def _module_checks(job: Job, library: elf.Library) -> Iterator[Check]:
    """Loading a library does not show that Python would find its module in it."""
    name, is_imported = job.extension.module, job.extension.is_imported
    defined = library.defined if is_imported is not False else ()
    modules = [symbol.removeprefix("PyInit_") for symbol in defined if symbol.startswith("PyInit_")]
    if name not in modules and (modules or is_imported):
        cause = f"Python would import {name}, but it defines {', '.join(modules) or 'no module'}."
        fix = (
            "Write `PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)`, or give `load` "
            "`is_python_module=False` if it only registers ops."
        )
        yield verdict(job.id("module"), [Finding(Code.UNDEFINED_SYMBOL, cause, fix)], "")


def unmet_findings(unmet: linkage.Unmet, undefined: list[str]) -> list[Finding]:
    absent = "Install it, or add its folder to LD_LIBRARY_PATH or to the link's -Wl,-rpath."
    newer = "Build with an older compiler, or load it with a newer C and C++ library."
    return [
        *(
            Finding(Code.UNDEFINED_SYMBOL, f"{n} is needed but not found.", absent)
            for n in unmet.libraries
        ),
        *(
            Finding(Code.HOST_TOOLCHAIN, f"{v} is needed but missing.", newer)
            for v in unmet.versions
        ),
        # A missing library would account for any number of symbols.
        *map(symbols.explain_undefined, [] if unmet.libraries else undefined[:MOST_SYMBOLS]),
    ]


def _run_check(job: Job, plan: Plan, artifact: Artifact, settings: Settings) -> Check:
    placement, script = place(job.target, settings), job.extension.verify
    if script and not script.is_file():
        cause = f"The verify script {job.extension.label(script)} does not exist."
        raise Failure(
            Finding(Code.MISSING_SOURCE, cause, "Correct `verify` in [tool.kernelwright].")
        )
    if not placement.device:
        return lacking_hardware(job.id("run"), f"compiled, not run: {placement.description}")
    env = {
        **placement.env,
        "KERNELWRIGHT_LIBRARY": str(artifact.path),
        "KERNELWRIGHT_DEVICE": placement.device,
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = process.child_command(settings.python, "load_library", {"script": script})
    log = plan.folder / "logs/verify.log"
    result = process.run(command, limit=settings.probe_limit, cwd=settings.root, env=env, log=log)
    if not result.ok:
        return run_failure(job.id("run"), result, job.extension.label(script) if script else None)
    summary = f"ran on {placement.description}: {result.last_line or 'its check passed'}"
    if script is None:
        summary = "loads; no op was run, since the project sets no `verify` script"
    return Check(job.id("run"), "pass", summary, seconds=result.seconds, log=log)


def run_failure(check_id: str, result: Result, file: str | None = None) -> Check:
    """The check for built code that crashed, hung or gave a wrong result."""
    from kernelwright.checks import Code
    from kernelwright.diagnose import hangs
    from kernelwright.diagnose.logs import source_faults
    from kernelwright.diagnose.logs.findings import findings_in
    from kernelwright.diagnose.logs.lines import clean_lines

    if result.timed_out:
        findings = [hangs.explain_timeout(result, file)]
    else:
        lines = clean_lines(result.output.splitlines())
        seen = findings_in(lines, source_faults.Knowledge(), lambda *_: None, "")
        fix = "Read the log: the library was built, but it failed when it was loaded or run."
        known = [finding for finding in seen if finding.code != Code.BUILD_ERROR]
        findings = known or [Finding(Code.RUN_FAILED, result.ending, fix, file)]
    summary = f"fails when run: {result.ending}"
    return Check(check_id, result.status, summary, tuple(findings), result.seconds, result.log)
