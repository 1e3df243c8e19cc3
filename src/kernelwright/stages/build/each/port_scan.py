"""What port.scan finds in the sources of a build, for build.each to report with the compiler's own."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from typing import Any

from kernelwright.base.cache import cached
from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.process import PACKAGE
from kernelwright.base.stamps import stamp
from kernelwright.builder.plan import Plan
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.model import Source

_RULES = ("port/**/*.py", "port/compat/parts/*.h", "knowledge/*.py", "cpp/*.py")


@dataclass(frozen=True)
class Found:
    finding: Finding
    breaks_build: bool


def found_by_source(context: Context, plan: Plan) -> dict[Source | None, list[Found]]:
    """What lies in a header goes to the first source that includes it, a GPU source if any does."""
    if plan.target.backend is not ROCM:
        return {}
    by_file: dict[str, list[Found]] = {}
    for path, fields, breaks_build in _scanned(context, plan):
        by_file.setdefault(path, []).append(Found(Finding(*fields), breaks_build))
    scan = plan.scan
    by_source: dict[Source | None, list[Found]] = {}
    for source in sorted(plan.extension.sources, key=lambda source: not source.on_device):
        reached = (
            sorted({scan.originals.real(f) for f in scan.reach(source.path)}) if by_file else ()
        )
        by_source[source] = [found for path in reached for found in by_file.pop(path, ())]
    return by_source


def with_found(check: Check, found: list[Found]) -> Check:
    """Add the warnings. If the file failed, add too the places that the compiler did not reach."""
    reported = {finding.location for finding in check.findings}
    # The compiler counts shared memory last, so it has then reached every place.
    stopped_early = check.failed and all(f.code != Code.SHARED_MEMORY for f in check.findings)
    added = dict.fromkeys(
        each.finding
        for each in found
        if (stopped_early or not each.breaks_build) and each.finding.location not in reported
    )
    if not added:
        return check
    status = check.status if check.failed else "warn"
    return replace(check, status=status, findings=(*check.findings, *added))


def _scanned(context: Context, plan: Plan) -> list[Any]:
    """Parsing takes far longer than a build with nothing to do, so the result is kept."""
    scan, target = plan.scan, plan.target
    rules = (path for pattern in _RULES for path in PACKAGE.glob(pattern))
    key = (
        {file: facts.digest for file, facts in scan.facts.items()},
        [(source.path, source.flags) for source in plan.extension.sources],
        [plan.extension.includes, target.archs, target.toolchain.stamps, context.torch().identity],
        [context.settings.config.ignore, sorted(map(stamp, rules))],
    )
    return cached(plan.folder / "scanned.json", key, lambda: _scan(context, plan))


def _scan(context: Context, plan: Plan) -> list[Any]:
    from kernelwright.port.scan import scan
    from kernelwright.port.subject import subject_of

    try:
        problems = scan(subject_of(context, [plan.extension], plan.target.archs)).problems
    except Failure as failure:
        # A file that is too large to scan may still compile.
        first = plan.extension.sources[0].path.resolve()
        return [(str(first), astuple(failure.finding)[:6], False)]
    return [
        (str(path), astuple(each.finding)[:6], each.breaks_build)
        for path, found in problems.items()
        for each in found
    ]
