"""The user's names for the kernels and instructions of some failures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.binary.linkage import demangle
from kernelwright.emulator.findings import short_name
from kernelwright.emulator.hunt.model import Failure, Site
from kernelwright.emulator.records import Place
from kernelwright.emulator.source_lines import Line, LineFinder


@dataclass(frozen=True)
class Names:
    root: Path
    kernels: Mapping[str, str]
    # The project's lines for each place, the innermost first.
    frames: Mapping[Place, Sequence[Line]]

    def lines(self, site: Site) -> Sequence[Line]:
        return self.frames.get(site.place, ())

    def where(self, site: Site) -> str:
        """Such as `scale at csrc/a.cu:7`."""
        lines = self.lines(site)
        return self.kernels[site.symbol] + (f" at {lines[0]}" if lines else "")


def find_names(
    failures: Sequence[Failure], finder: LineFinder, libraries: Sequence[Path], limit: float
) -> Names:
    sites = {site for failure in failures for site in failure.sites()}
    launched = {launch.symbol for failure in failures for launch in failure.launches}
    symbols = sorted(launched | {site.symbol for site in sites})
    kernels = dict(zip(symbols, map(short_name, demangle(symbols, limit)), strict=True))
    return Names(finder.root, kernels, finder.frames({s.place for s in sites}, libraries, limit))
