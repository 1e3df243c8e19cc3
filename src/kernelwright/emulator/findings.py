"""Turns the emulator's faults into findings."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.binary.linkage import demangle
from kernelwright.emulator.records import Fault, Place
from kernelwright.emulator.source_lines import Line
from kernelwright.emulator.triton_fixes import triton_fix
from kernelwright.knowledge.shared_messages import WRITE_IT_IN_TRITON

NOT_EMULATED_FIX = (
    "This is a limit of the emulator, not a fault of the project. Run it on an AMD GPU, "
    "or on AMD's own emulator."
)
_FIXES = {
    Code.OUT_OF_BOUNDS: (
        "Check the index against the size before this access, and that the pointer is to device "
        "memory that has not been freed."
    ),
    Code.SHARED_RACE: (
        "Put __syncthreads() between the two accesses, where every thread of the block reaches "
        "it. Only the lanes of one wave run in step. If the race is meant, waive it with "
        "`// kernelwright: ignore[shared-race]`."
    ),
    Code.GLOBAL_RACE: (
        "Use an atomic, or order the two accesses: by __syncthreads() within a block, and between "
        "blocks by a second launch, or by an atomic, with __threadfence() before it in the writer "
        "and after it in the reader. If the race is meant, waive it with "
        "`// kernelwright: ignore[global-race]`."
    ),
    Code.STREAM_RACE: (
        "Use one stream for both, or make the later one wait for the earlier: with wait_stream() "
        "in torch, or with hipEventRecord and hipStreamWaitEvent. torch's streams, and others "
        "made with hipStreamNonBlocking, do not wait for the default stream, nor it for them."
    ),
    Code.UNINITIALISED: (
        "Write this memory before it is read, or read only the part that was written. hipMalloc, "
        "torch.empty and __shared__ leave what was there before, and 0 times that may be NaN."
    ),
    Code.MISSING_WAIT: (
        "Put the s_waitcnt in the same asm statement as the load or store. The compiler adds no "
        "wait for inline assembly, and may move a use above a separate one, unless that names the "
        'result as "+v". A flat load needs both vmcnt and lgkmcnt(0).'
    ),
    Code.HIP_DIFFERS: (
        "Accumulate in device memory and copy the result, or allocate with hipHostMallocNonCoherent. "
        "Or use atomicAdd, and build without -munsafe-fp-atomics."
    ),
    Code.INACTIVE_LANE: (
        "Let every lane that is read reach this shuffle, or ignore what comes from the others. "
        "A lane is inactive if it took another branch, has returned, or is not in the block: a "
        "wave has 64 lanes. Such a lane gives 0, which is harmless only in the likes of a sum."
    ),
    Code.UNREAD_ERROR: (
        "Fix or skip the call, and put C10_CUDA_KERNEL_LAUNCH_CHECK() after each launch. If it may "
        "fail, call hipGetLastError() after it: from HIP 7 on, checking its result does not clear "
        "the error."
    ),
    Code.LAUNCH_FAILED: (
        "Keep the launch within the target's limits and the kernel's __launch_bounds__, build for "
        "that target with --arch, or fix what made the assertion fail."
    ),
    Code.TIMEOUT: (
        "If the waves were making progress, use smaller sizes where KERNELWRIGHT_EMULATED is set, "
        "or raise --timeout. If they wait for ever, fix that loop or barrier. If they wait for "
        "the host, it takes an AMD GPU: here a launch returns only when its kernel has ended."
    ),
    Code.NOT_EMULATED: NOT_EMULATED_FIX,
}
# The faults that share a finding's code with another, and have a fix of their own.
_VARIANTS = {
    "hang": (
        Code.TIMEOUT,
        "Fix what this loop waits for. The lanes of a wave run in step, so one cannot wait for "
        "another or for a lock that another holds. Blocks can wait for later ones only if the GPU "
        "holds them all at once. A wait for later work on another stream may end on a GPU, but HIP "
        "does not promise that streams run side by side; order them with an event.",
    ),
    "default-stream-race": (
        Code.STREAM_RACE,
        "Put this work on torch's current stream: pass at::cuda::getCurrentCUDAStream(), as the "
        "fourth argument of <<<...>>> or to the Async form of a copy or a fill. torch's streams "
        "do not wait for the default stream, nor it for them.",
    ),
    "host-race": (
        Code.STREAM_RACE,
        "Synchronize that stream, or an event recorded on it, before the host uses this memory. "
        "A launch, an Async call and a copy with non_blocking=True return before they have run.",
    ),
    "freed-tensor-race": (
        Code.STREAM_RACE,
        "Call record_stream() on the tensor that is used on another stream than it was made on, "
        "or keep it until its own stream has waited for that one.",
    ),
    "stack-overflow": (
        Code.OUT_OF_BOUNDS,
        "A kernel with recursion or function pointers gets a stack of that size, whatever it "
        "needs. Raise it before the launch, with hipDeviceSetLimit(hipLimitStackSize, bytes), or "
        "make the calls less deep. If they are not deep, check the index into this local array.",
    ),
    "overflowed-offset": (
        Code.OUT_OF_BOUNDS,
        "Compute the offset in 64 bits, with a sign: cast an operand to int64_t before the first "
        "product or difference, and not its result.",
    ),
    "hidden-index": (
        Code.OUT_OF_BOUNDS,
        "Mask the lanes whose index is negative, as in tl.load(x + i, mask=(i >= 0) & (i < n), "
        "other=0). An NVIDIA GPU uses whatever memory lies before the tensor.",
    ),
    "negative-offset": (
        Code.OUT_OF_BOUNDS,
        "Pass the tensor that this one is a view of, and add the view's storage_offset() to the "
        "index, so that it is never negative. Or set AMDGCN_USE_BUFFER_OPS=0, with which Triton "
        "uses no buffer instructions. If the index was not meant to be negative, mask it.",
    ),
    "large-offset": (
        Code.OUT_OF_BOUNDS,
        "Add the large part of the offset to the pointer first, as a scalar of 64 bits. Or set "
        "AMDGCN_USE_BUFFER_OPS=0, with which Triton uses no buffer instructions.",
    ),
    "direct-load-wait": (
        Code.MISSING_WAIT,
        "Wait with s_waitcnt vmcnt in the wave that begins the load, and then, if other waves read "
        "that memory, pass a barrier. A barrier alone does not wait for a load into shared memory.",
    ),
    "wrong-mask": (
        Code.INACTIVE_LANE,
        "Let every lane that the mask names reach this call, or name only those that do: take "
        "__ballot(condition) before the branch. Unlike CUDA, HIP counts lanes that have returned, "
        "or that the block does not have.",
    ),
    "refused-call": (
        Code.LAUNCH_FAILED,
        "Correct that argument, and check the status that each call returns. Matrices are in "
        "columns. ROCm takes fewer types and modes than cuBLAS: use the plain compute type, such "
        "as CUBLAS_COMPUTE_32F, and the default math mode.",
    ),
    "no-room": (
        Code.NOT_EMULATED,
        "Raise that limit, or use smaller sizes where KERNELWRIGHT_EMULATED is set.",
    ),
    "ptx-constraints": (Code.CUDA_ONLY, WRITE_IT_IN_TRITON),
    "interpreted": (
        Code.NOT_EMULATED,
        "Unset TRITON_INTERPRET. If the tests set it for lack of a GPU, let them look at "
        "torch.cuda.is_available(), which is true on the emulator.",
    ),
    "other-triton": (
        Code.NOT_EMULATED,
        "Install a Triton of 3.5 to 3.9 from PyPI, whose wheels have the AMD back end: "
        "`pip install --force-reinstall triton==VERSION`, with the release that your torch pins.",
    ),
    "emulator-failed": (
        Code.NOT_EMULATED,
        "This is no fault of the project. Read the log; look for a full disk, and for a low "
        "`ulimit` on memory, processes or open files.",
    ),
    "lost": (
        Code.FILE_SYSTEM,
        "A fault may be missing. Look for a full disk, and for a test that uses up its open files.",
    ),
}
_MAX_FINDINGS = 20
_MAX_NAME_LENGTH = 120

Lines = Mapping[Place, Line]


def findings_for(faults: Sequence[Fault], lines: Lines, limit: float) -> list[Finding]:
    """One finding for each fault, however many launches, processes or template arguments met it."""
    distinct: dict[object, tuple[Fault, Line | None]] = {}
    for fault in faults:
        line = lines.get(fault.places[0]) if fault.places else None
        where = line or (fault.kernel, fault.places[:1] or fault.message)
        distinct.setdefault((fault.code, where), (fault, line))
    kept = list(distinct.values())[:_MAX_FINDINGS]
    names = demangle([fault.kernel for fault, _ in kept], limit)
    return [
        _finding(fault, _cause(fault, short_name(name), lines), line)
        for (fault, line), name in zip(kept, names, strict=True)
    ]


def code_and_fix(fault: Fault) -> tuple[Code, str]:
    code, fix = _VARIANTS.get(fault.code) or (Code(fault.code), _FIXES[Code(fault.code)])
    return code, (fault.is_triton and triton_fix(fault.code, fault.kernel)) or fix


def _finding(fault: Fault, cause: str, line: Line | None) -> Finding:
    code, fix = code_and_fix(fault)
    return Finding(code, cause, fix, line.file if line else None, line.number if line else None)


def _cause(fault: Fault, kernel: str, lines: Lines) -> str:
    subjects = {"kernel": kernel, "block": fault.block, "thread": fault.thread}
    who = ", ".join(f"{name} {value}" for name, value in subjects.items() if value)
    # The finding's own file and line stand for a place that is alone.
    is_alone = len(fault.places) == 1 and fault.code != Code.TIMEOUT
    places = (
        f"{place.role} at {lines.get(place, 'an unknown line')}"
        for place in (() if is_alone else fault.places)
    )
    what = "; ".join([fault.message.removesuffix("."), *dict.fromkeys(places)])
    if who:
        tuned = f" Its configuration was {fault.configuration}." if fault.configuration else ""
        return f"In {who}: {what}.{tuned}"
    return f"T{what[1:]}." if what.startswith("the emulator") else f"On the emulator, {what}."


def short_name(signature: str) -> str:
    """A kernel's name with its template arguments, but not its return type or parameters."""
    name = signature.replace("(anonymous namespace)::", "").removeprefix("void ")
    name = re.sub(r"\((?:[^()]|\([^()]*\))*\)$", "", name)
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name.partition('<')[0]}<...>"
