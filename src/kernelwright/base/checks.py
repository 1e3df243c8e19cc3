"""What stages report: checks, their findings and artifacts, and the list of finding codes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

Status = Literal["pass", "warn", "skip", "fail", "timeout"]
# The key in a check's `data` of the GPU targets that were built and not run.
TARGETS_NOT_RUN = "targets_not_run"


class Code(str, Enum):
    """The codes of our own findings. A test checks that docs/troubleshooting.md lists each."""

    ARCH_GUARD = "arch-guard"
    ARCH_MISSING = "arch-missing"
    ARCH_UNKNOWN = "arch-unknown"
    BAD_SETTINGS = "bad-settings"
    BUILD_ERROR = "build-error"
    CROSS_BUILD_LIMIT = "cross-build-limit"
    CUDA_DETECTION = "cuda-detection"
    CUDA_ONLY = "cuda-only"
    CXX_STANDARD = "cxx-standard"
    DEVICE_ACCESS = "device-access"
    DISK_FULL = "disk-full"
    DUPLICATE_RUNTIME = "duplicate-runtime"
    DUPLICATE_SYMBOL = "duplicate-symbol"
    FETCH_FAILED = "fetch-failed"
    FILE_SYSTEM = "file-system"
    FP8_ENCODING = "fp8-encoding"
    GIT = "git"
    GPU_SELECTION = "gpu-selection"
    HALF_OPERATORS = "half-operators"
    HIP_DIFFERS = "hip-differs"
    HIP_FLAG = "hip-flag"
    HIPIFY_MISS = "hipify-miss"
    HIPIFY_OUTPUT = "hipify-output"
    HOST_DEVICE_MISMATCH = "host-device-mismatch"
    HOST_TOOLCHAIN = "host-toolchain"
    HSA_OVERRIDE = "hsa-override"
    IGNORED_VARIABLE = "ignored-variable"
    LAUNCH_FAILED = "launch-failed"
    MISSING_HEADER = "missing-header"
    MISSING_SDK_PART = "missing-sdk-part"
    MISSING_SOURCE = "missing-source"
    NO_GPU = "no-gpu"
    NO_KERNELS = "no-kernels"
    NO_TOOLCHAIN = "no-toolchain"
    NO_TORCH = "no-torch"
    NOT_BUILT = "not-built"
    NOT_EMULATED = "not-emulated"
    NVCC_FLAG = "nvcc-flag"
    OUT_OF_BOUNDS = "out-of-bounds"
    OUT_OF_MEMORY = "out-of-memory"
    OUTDATED_PORT = "outdated-port"
    OWN_TARGET = "own-target"
    PASSED_OVER = "passed-over"
    REGISTER_SPILL = "register-spill"
    RUN_FAILED = "run-failed"
    SCRIPT_FAILED = "script-failed"
    SHARED_MEMORY = "shared-memory"
    SHARED_RACE = "shared-race"
    SOURCE_SKEW = "source-skew"
    STAGE_ERROR = "stage-error"
    STALE_LOCK = "stale-lock"
    TIMEOUT = "timeout"
    TOOLCHAIN_VERSION = "toolchain-version"
    TOOLKIT_SKEW = "toolkit-skew"
    TORCH_IMPORT = "torch-import"
    TORCH_REMOVED = "torch-removed"
    UNDEFINED_SYMBOL = "undefined-symbol"
    UNINITIALISED = "uninitialised"
    UNREADABLE_LIBRARY = "unreadable-library"
    UNSUPPORTED = "unsupported"
    VISIBILITY_CONFLICT = "visibility-conflict"
    WARP_BARRIER = "warp-barrier"
    WARP_DIVERGENCE = "warp-divergence"
    WAVE_MASK = "wave-mask"
    WAVE_SIZE = "wave-size"
    WAVE_WIDTH = "wave-width"
    WRONG_PYTHON = "wrong-python"
    WRONG_TORCH = "wrong-torch"

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Finding:
    """A problem and its fix. `code` is a `Code` in our findings, and any string in a user's."""

    code: str
    cause: str
    fix: str
    file: str | None = None
    line: int | None = None
    # The name of the porting rule that found it.
    rule: str = field(default="", compare=False, repr=False)
    # The flag, library or other name that `cause` is about, for code that needs it.
    subject: str = field(default="", compare=False, repr=False, kw_only=True)
    # Likewise the header that was not found, or that did not compile.
    header: str = field(default="", compare=False, repr=False, kw_only=True)
    # The line of a log that it rests on.
    evidence: str = field(default="", compare=False, repr=False, kw_only=True)

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


@dataclass(frozen=True)
class Artifact:
    """A built library. `archs` are read from the binary."""

    path: Path
    backend: str
    archs: tuple[str, ...]
    cross: bool = False


@dataclass(frozen=True)
class Check:
    """One result of a stage: a line of its table, and an entry of its reports."""

    id: str
    status: Status
    summary: str
    findings: tuple[Finding, ...] = ()
    seconds: float = 0.0
    log: Path | None = None
    details: tuple[str, ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    artifacts: tuple[Artifact, ...] = ()
    # True for a skip that --strict accepts: the hardware is absent, or the emulator lacks a feature.
    lacks_hardware: bool = False
    # True if its findings only repeat those of earlier checks.
    is_recap: bool = False
    # The name of the stage that made it. The runner fills this in.
    stage: str = ""
    # True if it ran on the emulator, which never satisfies --require-gpu.
    emulated: bool = False
    # A skip that neither a GPU nor an installation would mend, and so no option turns into a failure.
    cannot_apply: bool = False
    # For checks that come in the order in which their files end: the build, and the place in it.
    rank: tuple[str, int] = ("", 0)

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "timeout")


@dataclass(frozen=True)
class Report:
    """Everything that a task found."""

    checks: tuple[Check, ...]

    @property
    def status(self) -> Status:
        return worst_status(self.checks)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(f for check in self.checks if not check.is_recap for f in check.findings)

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        return tuple(dict.fromkeys(each for check in self.checks for each in check.artifacts))


def in_rank_order(checks: Iterable[Check]) -> list[Check]:
    """With each build's checks in the order of its sources, so that a report is the same each time."""
    builds = groupby(checks, key=lambda check: check.rank[0])
    return [check for _, build in builds for check in sorted(build, key=lambda each: each.rank)]


def worst_status(checks: Iterable[Check]) -> Status:
    """The status of a group of checks. It is a skip only if every check is one."""
    seen = {check.status for check in checks}
    ranking: tuple[Status, ...] = ("timeout", "fail", "warn", "pass")
    return next((status for status in ranking if status in seen), "skip")


def problem(check_id: str, findings: Sequence[Finding], status: Status = "fail") -> Check:
    """A check whose summary is the cause of its first finding."""
    return Check(check_id, status, findings[0].cause, tuple(findings))


def pass_unless(
    check_id: str, findings: Sequence[Finding], summary: str, *, otherwise: Status = "fail"
) -> Check:
    """A pass with this summary if there are no findings, or else a check that reports them."""
    return problem(check_id, findings, otherwise) if findings else Check(check_id, "pass", summary)


def with_targets_not_run(check: Check, targets: Sequence[str]) -> Check:
    """The check, with the GPU targets that were built and that it says nothing about."""
    if not targets:
        return check
    # A skip says already that nothing ran.
    words = "" if check.status == "skip" else f"; built but not run: {', '.join(targets)}"
    data = {**check.data, TARGETS_NOT_RUN: list(targets)}
    return replace(check, summary=check.summary + words, data=data)


def skip_for_hardware(check_id: str, reason: str) -> Check:
    return Check(check_id, "skip", reason, lacks_hardware=True)
