"""What stages report: checks, their findings and artifacts, and the list of finding codes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal

Status = Literal["pass", "warn", "skip", "fail", "timeout"]
# `no-hardware` is also for a feature that the emulator lacks.
SkipReason = Literal["no-hardware", "not-applicable"]
# The key in a check's `data` of the GPU targets that were built and not run.
TARGETS_NOT_RUN = "targets_not_run"


class Code(str, Enum):
    """The codes of our own findings. A test checks that docs/how-to/troubleshoot.md lists each."""

    meaning: str

    ARCH_GUARD = "arch-guard", "An `#if` on one of CUDA's macros leaves out work on ROCm."
    ARCH_MISSING = "arch-missing", "The library, or torch, has no code for the GPU."
    ARCH_UNKNOWN = "arch-unknown", "A GPU target is misspelt, or the compiler lacks it."
    BAD_SETTINGS = "bad-settings", "An option or a setting has a bad value."
    BUILD_ERROR = "build-error", "A compile or link error of no known kind."
    CROSS_BUILD_LIMIT = "cross-build-limit", "Only a ROCm torch can compile this file."
    CUDA_DETECTION = "cuda-detection", "The build looks for CUDA, which ROCm machines lack."
    CUDA_ONLY = "cuda-only", "An intrinsic, a header or PTX has no HIP counterpart."
    CXX_STANDARD = "cxx-standard", "The C++ standard is too old for the code or for torch."
    DEVICE_ACCESS = "device-access", "An AMD GPU is present, but cannot be opened."
    DISK_FULL = "disk-full", "A disk has no room left."
    DUPLICATE_RUNTIME = "duplicate-runtime", "One process has two copies of a ROCm library."
    DUPLICATE_SYMBOL = "duplicate-symbol", "Two sources define one symbol."
    FETCH_FAILED = "fetch-failed", "No toolchain could be downloaded."
    FILE_SYSTEM = "file-system", "A file cannot be read or written, or is in the way."
    FP8_ENCODING = "fp8-encoding", "Code assumes OCP fp8 where the GPU has FNUZ."
    GIT = "git", "A git command failed, or the hook cannot be installed safely."
    GLOBAL_RACE = "global-race", "Two waves race on global memory."
    GPU_SELECTION = "gpu-selection", "No GPU fits --family or --offset."
    HALF_OPERATORS = "half-operators", "torch's flags turn off the operators of `__half`."
    HIP_DIFFERS = "hip-differs", "HIP has the function, but in another form."
    HIP_FLAG = "hip-flag", "A HIP option reached the host's compiler."
    HIPIFY_MISS = "hipify-miss", "hipify skipped or mangled a header, a name or a launch."
    HIPIFY_OUTPUT = "hipify-output", "git does not ignore the files that hipify writes."
    HOST_DEVICE_MISMATCH = "host-device-mismatch", "Host and device see different constants."
    HOST_TOOLCHAIN = "host-toolchain", "A host compiler, tool or header is missing or unfit."
    HSA_OVERRIDE = "hsa-override", "HSA_OVERRIDE_GFX_VERSION is malformed or wrong."
    IGNORED_VARIABLE = "ignored-variable", "Nothing reads this variable or setting."
    INACTIVE_LANE = "inactive-lane", "A shuffle or its mask relies on a lane that is not active."
    LAUNCH_FAILED = "launch-failed", "A launch was refused, or a kernel trapped or asserted."
    MISSING_HEADER = "missing-header", "One of the project's headers is not found."
    MISSING_SDK_PART = "missing-sdk-part", "The toolchain lacks a header or a library."
    MISSING_SOURCE = "missing-source", "One of the project's sources is not found."
    MISSING_WAIT = "missing-wait", "Inline assembly's result is used before its `s_waitcnt`."
    NO_GPU = "no-gpu", "A GPU was required, and none is usable."
    NO_KERNELS = "no-kernels", "The build leaves out GPU sources, or no kernel matches."
    NO_TOOLCHAIN = "no-toolchain", "No ROCm or CUDA toolchain is installed."
    NO_TORCH = "no-torch", "torch is not installed."
    NO_TRITON = "no-triton", "Triton is not installed."
    NOT_BUILT = "not-built", "There is no library to inspect."
    NOT_EMULATED = "not-emulated", "The emulator lacks a feature, or could not finish."
    NVCC_FLAG = "nvcc-flag", "An nvcc option reached hipcc."
    OUT_OF_BOUNDS = "out-of-bounds", "A kernel accessed memory outside an allocation."
    OUT_OF_MEMORY = "out-of-memory", "The compiler, the program or the GPU ran out of memory."
    OUTDATED_PORT = "outdated-port", "What an earlier port.fix wrote is out of date."
    OWN_TARGET = "own-target", "The build script names GPU targets of its own."
    PASSED_OVER = "passed-over", "A build script or a source was ignored."
    REGISTER_SPILL = "register-spill", "A kernel needs more registers than it was given."
    RUN_FAILED = "run-failed", "A program or a test failed, ended early or ran no kernel."
    SCRIPT_FAILED = "script-failed", "The build script or CMakeLists.txt failed."
    SHARED_MEMORY = "shared-memory", "A kernel needs more shared memory than the GPU has."
    SHARED_RACE = "shared-race", "Two waves race on shared memory."
    SOURCE_SKEW = "source-skew", "PyTorch's sources and its wheel are different releases."
    STAGE_ERROR = "stage-error", "A stage raised an exception."
    STALE_LOCK = "stale-lock", "A killed build left torch's lock file behind."
    STREAM_RACE = "stream-race", "Two streams, or a stream and the host, race on memory."
    TIMEOUT = "timeout", "A command ran out of time, or a kernel hangs."
    TOOLCHAIN_VERSION = "toolchain-version", "Another version of HIP was used than asked for."
    TOOLKIT_SKEW = "toolkit-skew", "The compiler's HIP or CUDA, or Triton, is not torch's."
    TORCH_IMPORT = "torch-import", "torch fails on import."
    TORCH_REMOVED = "torch-removed", "torch has removed this header, name or method."
    UNDEFINED_SYMBOL = "undefined-symbol", "The library needs a symbol that nothing defines."
    UNINITIALISED = "uninitialised", "A kernel uses a value that was never set."
    UNREAD_ERROR = "unread-error", "A HIP call or launch failed, and nobody read its error."
    UNREADABLE_LIBRARY = "unreadable-library", "The file is not a complete x86-64 library."
    UNSUPPORTED = "unsupported", "The project does something that kernelwright cannot follow."
    VISIBILITY_CONFLICT = "visibility-conflict", "The `*_VISIBLE_DEVICES` variables disagree."
    WARP_BARRIER = "warp-barrier", "`__syncwarp` is defined as nothing."
    WARP_DIVERGENCE = "warp-divergence", "Threads of one wavefront wait for each other."
    WAVE_MASK = "wave-mask", "A `_sync` function gets a mask of 32 bits."
    WAVE_SIZE = "wave-size", "`warpSize` is used as a compile-time constant."
    WAVE_WIDTH = "wave-width", "Code for 32 lanes runs on 64."
    WRONG_PYTHON = "wrong-python", "The module is for another version of Python."
    WRONG_TORCH = "wrong-torch", "torch is not a build for this backend."

    def __new__(cls, code: str, meaning: str = "") -> Code:
        member = str.__new__(cls, code)
        member._value_, member.meaning = code, meaning
        return member

    def __str__(self) -> str:
        return str(self.value)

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
    # The line of a log that shows the problem.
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
    # The stage that made it.
    stage: str = ""
    # Whether it ran on the emulator, and not on a GPU.
    emulated: bool = False
    # Why it was skipped, if that is nothing that the user could install or correct.
    skip_reason: SkipReason | None = None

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
        return tuple(dict.fromkeys(each for check in self.checks for each in check.findings))

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        return tuple(dict.fromkeys(each for check in self.checks for each in check.artifacts))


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
    return Check(check_id, "skip", reason, skip_reason="no-hardware")
