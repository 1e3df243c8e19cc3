"""Problems as checks, one for each cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from kernelwright.base.checks import Check
from kernelwright.port.model import Problem


def checks_by_cause(stage: str, problems: Iterable[Problem], *, may_fail: bool) -> Iterator[Check]:
    """Those that will not compile come first."""
    groups: dict[tuple[bool, str, str], list[Problem]] = {}
    for problem in problems:
        key = (not problem.breaks_build, problem.finding.code, problem.finding.cause)
        groups.setdefault(key, []).append(problem)
    seen: Counter[str] = Counter()
    for (compiles, code, cause), group in sorted(groups.items(), key=lambda item: item[0][:2]):
        seen[code] += 1
        findings = tuple(dict.fromkeys(problem.finding for problem in group))
        manual = {problem.finding for problem in group if not problem.is_mechanical}
        mechanical = len(findings) - len(manual)
        check = Check(
            f"{stage}:{code}" + (f":{seen[code]}" if seen[code] > 1 else ""),
            "fail" if may_fail and not compiles else "warn",
            cause,
            findings,
            data={"mechanical": mechanical, "breaks_build": not compiles},
        )
        share = "all" if not manual else str(mechanical)
        note = f"port.fix can fix {'it' if len(findings) == 1 else f'{share} of these {len(findings)}'}"
        yield replace(check, details=(note,)) if mechanical else check
