"""The symbols that linkers and loaders did not find."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose import symbols
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Location

KEYWORDS = (
    "undefined ",
    "Undefined reference",
    "Unresolved extern",
    "referenced by",
    "amdgcn-link",
)
_UNDEFINED = re.compile(
    r"undefined (?:hidden |protected )?symbol: (.+?)(?:, version \S+)?$"
    r"|undefined reference to [`'](.+)'"
    r"|(?:Unresolved extern function|Undefined reference to) '([^']+)'"
)
_REFERENCE = re.compile(r">>> referenced by \S+ \((.+):(\d{1,9})\)$")
_MAX_SYMBOLS = 30


@dataclass
class _Reference:
    # The log line that named the symbol, which also shows which linker it was.
    line: str
    location: Location | None = None
    on_amd_gpu: bool = False


@dataclass
class UndefinedSymbols:
    _uses: dict[str, _Reference] = field(default_factory=dict)
    # The symbols of the current link. Only its last line shows whether it is for an AMD GPU.
    _latest: list[_Reference] = field(default_factory=list)

    def take(self, line: str) -> bool:
        """Return whether the line names a symbol."""
        if match := _UNDEFINED.search(line):
            symbol = next(filter(None, match.groups()))
            if symbol not in self._uses and len(self._uses) < _MAX_SYMBOLS:
                self._uses[symbol] = _Reference(line)
                self._latest.append(self._uses[symbol])
            return True
        if (place := _REFERENCE.match(line)) and self._latest and not self._latest[-1].location:
            self._latest[-1].location = Location(place[1], int(place[2]))
        elif "command failed" in line:
            for use in self._latest:
                use.on_amd_gpu = "amdgcn-link" in line and "lld: " in use.line
            self._latest = []
        return False

    def findings(
        self, facts: BuildFacts, locate: Callable[[Location, str], Location | None]
    ) -> list[Finding]:
        found = []
        for symbol, use in zip(facts.demangle(list(self._uses)), self._uses.values(), strict=False):
            finding = _in_device_code(symbol, use, facts) or symbols.explain_undefined(symbol)
            finding = replace(finding, evidence=use.line)
            own = use.location and locate(use.location, "")
            found.append(replace(finding, file=own.file, line=own.line) if own else finding)
        return found


def _in_device_code(symbol: str, use: _Reference, facts: BuildFacts) -> Finding | None:
    """Each file's device code is linked alone, unless it is compiled as relocatable."""
    if facts.is_relocatable or not (use.on_amd_gpu or "ptxas" in use.line):
        return None
    cause = f"Device code uses {symbol}, which its own file does not define. "
    if other := facts.device_definer(symbol):
        cause += f"{other} defines that name, but each file's device code is linked alone."
    else:
        cause += (
            "If another file does, that is not enough: each file's device code is linked alone."
        )
    fix = "Move the definition into a header, as `inline`. Or "
    if use.on_amd_gpu:
        fix += "compile every device source with `-fgpu-rdc`, and link with `hipcc -fgpu-rdc`."
    else:
        fix += "compile with `-rdc=true`, and link the device code (`dlink=True` in CUDAExtension)."
    return Finding(Code.UNDEFINED_SYMBOL, cause, fix)
