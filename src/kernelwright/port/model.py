"""What a porting rule finds, and the edits that fix it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from kernelwright.base.checks import Finding
from kernelwright.base.versions import Release
from kernelwright.knowledge import gpu_targets

# The newest releases that the rules know. They stand in for one that is not installed.
NEWEST_TORCH, NEWEST_HIP = (2, 14), (7, 2)


@dataclass(frozen=True)
class Platform:
    """What the sources are ported to."""

    archs: tuple[str, ...] = (gpu_targets.DEFAULT,)
    hip: Release = NEWEST_HIP
    torch: Release = NEWEST_TORCH
    # What torch's hipify makes of each name and header. None without a torch.
    renames: Mapping[str, str] | None = None
    # Whether ROCm's headers have a name. None if they are not installed.
    hip_declares: Callable[[str], bool | None] = lambda name: None
    torch_has_header: Callable[[str], bool] = lambda name: False
    # What the build script defines for CUDA and not for ROCm, though by no test for ROCm.
    cuda_only_macros: Mapping[str, str] = field(default_factory=dict)

    @property
    def has_64_lanes(self) -> bool:
        return self.most_lanes == 64

    @property
    def most_lanes(self) -> int:
        return max(map(gpu_targets.wave_size, self.archs))

    @property
    def least_shared_memory(self) -> tuple[str, int]:
        """The target with the least shared memory for a block, and its bytes."""
        sizes = {arch: gpu_targets.lds_bytes(arch) for arch in self.archs}
        return min(sizes.items(), key=lambda item: item[1])


@dataclass(frozen=True, order=True)
class Edit:
    """Replaces the bytes from `start` up to `end`. An insertion has both the same.

    They count in the file's text as `text.decode` gives it, encoded as UTF-8.
    """

    start: int
    end: int
    text: str


class Listed(Enum):
    """When the user is told of a problem."""

    # Its edit only goes along with others, or guards against what is unlikely.
    NEVER = auto()
    UNTIL_FIXED = auto()
    # The run that makes its edit lists it too, as the user should look at the result.
    ALWAYS = auto()


@dataclass(frozen=True)
class Problem:
    finding: Finding
    # False for code that compiles, and then goes wrong or may.
    breaks_build: bool
    # All are made, or none. Problems may share an edit, which is then made once.
    edits: tuple[Edit, ...] = ()
    # The parts of the compatibility header that the file must then include.
    needs: tuple[str, ...] = ()
    # Whether the file is that header, and the fix is to bring its parts up to date.
    updates_header: bool = False
    listed: Listed = Listed.UNTIL_FIXED
    # Problems of one group, in whatever files, are all fixed or none is.
    group: str = ""

    @property
    def rule(self) -> str:
        return self.finding.rule

    @property
    def is_mechanical(self) -> bool:
        return bool(self.edits or self.needs or self.updates_header)

    def without_fix(self) -> Problem:
        return Problem(self.finding, self.breaks_build, listed=self.listed)
