"""Errors at run time: in a kernel, in a library that torch calls, or on the host.

One error is often reported three times: by the component that hit it, by the GPU runtime, and as the
signal that kills the process. So the rules are in three groups, the most specific first.
"""

from __future__ import annotations

import re

from kernelwright.base.checks import Code
from kernelwright.base.program import PROGRAM
from kernelwright.diagnose.logs import triton_errors
from kernelwright.diagnose.logs.line_rules import LineRule, LineRules

_FIND_THE_OP = (
    "Set AMD_SERIALIZE_KERNEL=3, or CUDA_LAUNCH_BLOCKING=1 for NVIDIA, so that the traceback of "
    "`python -X faulthandler` ends at the op."
)
_FIND_THE_LINE = (
    f"If the kernel is the project's, `{PROGRAM} test.run --emulate always` names its line. "
    f"{_FIND_THE_OP}"
)
_FIND_THE_CALL = (
    "`python -X faulthandler` shows where Python was, and "
    "`gdb --args python ...` where the C++ was."
)
_OTHER_BUILD = (
    "Install a torch, or a ROCm, that supports this GPU. With AMD's multi-arch wheels, that is "
    "`torch[device-TARGET]`. The extension's own targets do not matter."
)
_NO_CODE = (
    r"(?:no kernel image is available|invalid device function|invalid kernel file"
    r"|\bhipErrorNoBinaryForGpu|\bhipErrorInvalidDeviceFunction)"
)
# The prefix that torch, Triton and most error-checking macros put before the runtime's message.
_RUNTIME_PREFIX = r"(?:(?:HIP|CUDA|ROCm) (?:runtime )?[Ee]rror|Error \[(?:HIP|CUDA)\])"

CAUSES = LineRules(
    *triton_errors.RULES.rules,
    LineRule(
        r"Memory access fault by GPU node-\d+ .{0,200}Reason: (\w[^.]{0,99})",
        Code.OUT_OF_BOUNDS,
        "A kernel or a copy used an address that the GPU may not access: {0}.",
        _FIND_THE_LINE,
    ),
    LineRule(
        r"Memory access fault by GPU(?: node-\d| \(Agent)"
        r"|(?:error|status) ?: HSA_STATUS_ERROR_MEMORY_(?:FAULT|APERTURE_VIOLATION)"
        r"|[:'(] ?an illegal memory access was encountered|amdgpu.{0,99}\] (?:\S+ )?page fault",
        Code.OUT_OF_BOUNDS,
        "A kernel or a copy used an address that the GPU may not access.",
        _FIND_THE_LINE,
    ),
    LineRule(
        r"(?<!\S)(\S{1,300}:\d+): .*(?:Device-side assertion|thread: \[[\d,]+\] Assertion) `",
        Code.LAUNCH_FAILED,
        "An assertion failed in a kernel, at {0}.",
        f"Check the inputs against that assertion, indices above all. {_FIND_THE_OP}",
    ),
    LineRule(
        r"HW Exception by GPU node-\d+ .{0,99}reason ?: ?ECC",
        Code.RUN_FAILED,
        "The driver reset the GPU after an error in its memory (ECC).",
        "This is a fault of the hardware. Run on another GPU, and tell the machine's owner.",
    ),
    LineRule(
        r"HW Exception by GPU node-\d|amdgpu.{0,99}(?:GPU reset (?:begin|succeeded)"
        r"|ring \S{1,30} timeout|MES failed to respond)"
        r"|: the launch timed out and was terminated",
        Code.TIMEOUT,
        "The GPU stopped responding, and the driver ended its work. The log does not say why.",
        f"`{PROGRAM} test.run --emulate always` finds a kernel of the project that never ends. "
        "If there is none, read `dmesg`: another process or the driver may be the cause.",
    ),
    LineRule(
        rf"(?:HIP|CUDA) out of memory\. Tried|{_RUNTIME_PREFIX}: out of memory",
        Code.OUT_OF_MEMORY,
        "The GPU ran out of memory.",
        "Use smaller batches or tensors, and look for other processes that hold its memory.",
    ),
    LineRule(
        r"(?:Cannot read|Could not load) .{0,300}Tensile\S*: (Permission denied|Input/output error"
        r"|Operation not permitted|Too many open files|Stale file handle|Cannot allocate memory)",
        Code.FILE_SYSTEM,
        "rocBLAS or hipBLASLt could not read the file that lists its kernels: {0}.",
        "Make sure that this user can read the file that the log names, and its folder.",
    ),
    LineRule(
        r"blaslt error: (?:Cannot read|Could not load) .{0,300}Tensile"
        r"|Error: Attempting to use hipBLASLt on an? unsupported architecture",
        Code.ARCH_MISSING,
        "hipBLASLt, which torch calls for matrix products, found no kernels for this GPU.",
        f"{_OTHER_BUILD} Meanwhile TORCH_BLAS_PREFER_HIPBLASLT=0 makes torch use rocBLAS.",
    ),
    LineRule(
        rf"(?:Cannot read|Could not load) .{{0,300}}TensileLibrary"
        rf"|rocBLAS error.{{0,200}}{_NO_CODE}",
        Code.ARCH_MISSING,
        "rocBLAS, which torch calls for matrix products, found no kernels for this GPU.",
        _OTHER_BUILD,
    ),
    LineRule(
        rf"MIOpen(?:\(HIP\):)? Error.{{0,400}}{_NO_CODE}",
        Code.ARCH_MISSING,
        "MIOpen, which torch calls for convolutions, has no code for this GPU.",
        f"{_OTHER_BUILD} Meanwhile `torch.backends.cudnn.enabled = False` avoids MIOpen.",
    ),
    LineRule(
        r"\[AOTriton\] Accelerated SDPA only supports|FlashAttention only supports AMD MI"
        r"|attention was not compiled for current AMD GPU",
        Code.ARCH_MISSING,
        "AOTriton, which torch calls for attention, has no kernels for this GPU.",
        f"{_OTHER_BUILD} Meanwhile `sdpa_kernel(SDPBackend.MATH)` avoids AOTriton.",
    ),
    LineRule(
        rf"(?:Cuda|HIP) failure:?(?: \d+)? '{_NO_CODE}",
        Code.ARCH_MISSING,
        "RCCL or NCCL, which torch.distributed calls, has no code for this GPU.",
        "Install a torch that supports this GPU. The extension's own targets do not matter. "
        "Meanwhile the `gloo` backend avoids that library.",
    ),
)

RUNTIME_ERRORS = LineRules(
    LineRule(
        r"\bhipErrorInvalidImage|device kernel image is invalid",
        Code.ARCH_MISSING,
        "The runtime could not load a kernel's code for this GPU. If torch is one of AMD's "
        "multi-arch wheels, its `amd-torch-device-*` package for this GPU may be missing.",
        f"With such a wheel, look in torch/.kpack/ for the target that `{PROGRAM} env.gpus` shows. "
        'If it is not there, run `pip install --index-url INDEX "torch[device-TARGET]==VERSION"` '
        "with torch's own index and version. Otherwise rebuild with --arch for this GPU.",
    ),
    LineRule(
        rf"{_NO_CODE}|Unable to find code object",
        Code.ARCH_MISSING,
        "The extension, or torch itself, has no code for this GPU.",
        f"`{PROGRAM} env.gpus` says whether torch supports the GPU; if not, install one that does. "
        f"If `{PROGRAM} build.inspect` does not list the GPU, rebuild with --arch for it.",
    ),
    LineRule(
        r": device-side assert triggered|: Device-side assertion `",
        Code.LAUNCH_FAILED,
        "An assertion failed in a kernel.",
        _FIND_THE_LINE,
    ),
    LineRule(
        r"\bHSA_STATUS_ERROR_OUT_OF_RESOURCES(?:: | \(0x)",
        Code.LAUNCH_FAILED,
        "The runtime could not get the memory or queues for a launch (OUT_OF_RESOURCES).",
        "Leave some GPU memory free, and look for other processes on it. "
        f"`{PROGRAM} build.inspect` shows which kernels need scratch memory.",
    ),
    LineRule(
        r"\b(HSA_STATUS_ERROR_(?:INVALID_ISA|ILLEGAL_INSTRUCTION)): ",
        Code.LAUNCH_FAILED,
        "The GPU could not run a kernel's code ({0}).",
        "If HSA_OVERRIDE_GFX_VERSION is set, unset it, and use code that was built for exactly this "
        f"GPU. {_FIND_THE_OP}",
    ),
    LineRule(
        r"\b(HSA_STATUS_ERROR\w*): [A-Z]|aborting with error ?: (HSA_STATUS_ERROR\w*)"
        r"|Queue aborting with status: (0x\w+)",
        Code.LAUNCH_FAILED,
        "The GPU's runtime stopped with {0}.",
        _FIND_THE_LINE,
    ),
    LineRule(
        r": (invalid configuration argument|too many resources requested for launch)",
        Code.LAUNCH_FAILED,
        "The runtime rejected a launch: {0}.",
        f"Check the sizes of the grid, the block and its shared memory. {_FIND_THE_LINE}",
    ),
    LineRule(
        r"[:'] ?invalid device ordinal",
        Code.GPU_SELECTION,
        "The program asked for a GPU by a number that no visible GPU has.",
        f"Start no more processes on a machine than `{PROGRAM} env.gpus` lists GPUs there.",
    ),
    LineRule(
        r"[Ee]rror: ((?:HIP|CU)[A-Z]+_STATUS_(?!SUCCESS)\w+|miopenStatus(?!Success)\w+)",
        Code.RUN_FAILED,
        "A call of a GPU library failed with {0}.",
        f"Read what the library printed before it. An earlier kernel may be at fault. {_FIND_THE_OP}",
    ),
    LineRule(
        rf"(?:Error|what\(\)): +(?:Triton )?{_RUNTIME_PREFIX}: +(\w[^\\\"]{{0,99}})",
        Code.RUN_FAILED,
        "The GPU's runtime reported an error: {0}",
        _FIND_THE_LINE,
    ),
)


# How CTest, dmesg and zsh report each signal.
_SIGNAL_MESSAGES = {
    "SIGILL": (" (ILLEGAL)", "] trap invalid opcode", " illegal hardware instruction  "),
    "SIGABRT": ("Subprocess aborted", " abort      ", " IOT instruction "),
    "SIGBUS": (" (Bus error)", " bus error  "),
    "SIGFPE": (" (NUMERICAL)", "] trap divide error"),
    "SIGSEGV": (
        *(" (SEGFAULT)", "Exception: SegFault", "]: segfault at ", "] general protection"),
        *(" segmentation fault  ", " segmentation fault (core"),
    ),
}


def _signal(number: int, name: str, description: str, meaning: str) -> LineRule:
    """A signal, as reported by shells, Python, torchrun, Slurm, MPI, gdb and Docker."""
    return LineRule(
        "".join(f"{re.escape(other)}|" for other in _SIGNAL_MESSAGES[name])
        + rf"(?:^|Fatal Python error: |: tasks? [\d,-]+: |^\[\d+\][+-]? +){description}(?:$|  | \(core)"
        rf"|^\S+: line \d+: +\d+ {description}|(?<!command: ){description} +\(core dumped\)"
        rf"|(?:Signal {number} \(|died with <Signals\.|with signal "
        rf"|received signal |\*\*\* ){name}\b|(?:exited on|Caught|ended by) signal {number}\b"
        rf"|\bexit(?:ed with)? ?(?:code|status) ?:? (?:-{number}|{128 + number})\b",
        Code.RUN_FAILED,
        f"A process was killed by {name}, {meaning}.",
        f"Read the lines before it. {_FIND_THE_CALL}",
    )


# A shell prints the signal to its own terminal, so a log often has only the process's last message.
CRASHES = LineRules(
    LineRule(
        r"(?:terminate called after throwing an instance of '|uncaught exception of type )([\w:]+)",
        Code.RUN_FAILED,
        "A process aborted, since nothing caught a C++ exception of the type {0}.",
        f"Read the exception's message, which follows in the log. {_FIND_THE_CALL}",
    ),
    LineRule(
        r"(terminate called (?:without an active exception|recursively)|pure virtual method called)$"
        r"|(Fatal glibc error): ",
        Code.RUN_FAILED,
        "The C or C++ library aborted a process: {0}.",
        _FIND_THE_CALL,
    ),
    LineRule(
        r"(?<!\S)(\S{1,300}:\d+): .*: Assertion [`'].*' failed",
        Code.RUN_FAILED,
        "An assertion failed on the host, at {0}.",
        f"Check the inputs against that assertion. {_FIND_THE_CALL}",
    ),
    LineRule(
        r"((?:free|[mc]alloc|realloc|m\w{4,5}_chunk|malloc_consolidate)\(\): (?:invalid|double free"
        r"|corrupted|unaligned|memory corruption|mismatching|too many|\w+ double linked)[\w ]{0,40}"
        r"|double free or corruption(?= \()|corrupted (?:size vs\. prev_size|double-linked list))"
        r"|\*\*\* (stack smashing|buffer overflow) detected \*\*\*",
        Code.RUN_FAILED,
        "The C library aborted a process whose host memory was corrupted: {0}.",
        "The corruption may precede the abort. Build the host code with `-fsanitize=address` "
        "to find it.",
    ),
    LineRule(
        r"(?:==ERROR|^SUMMARY): (\w+Sanitizer: (?:detected memory leaks|[\w-]+))",
        Code.RUN_FAILED,
        "A sanitizer reported a fault ({0}).",
        "Read the first stack of its report.",
    ),
    LineRule(
        r"GPU core dump (?:created: |failed)|GPU coredump: ",
        Code.RUN_FAILED,
        "The GPU's runtime ended a process after a fault on the GPU. The log does not say which.",
        _FIND_THE_LINE,
    ),
    _signal(4, "SIGILL", "Illegal instruction", "for an instruction that the CPU cannot run"),
    _signal(6, "SIGABRT", "Aborted", "as when it calls `abort`"),
    _signal(7, "SIGBUS", "Bus error", "for mapped memory that is not there"),
    _signal(8, "SIGFPE", "Floating point exception", "as when it divides an integer by zero"),
    _signal(11, "SIGSEGV", "Segmentation fault", "for a bad address on the host"),
    LineRule(
        r"[Ww]orker '?gw\d+'? crashed while running",
        Code.RUN_FAILED,
        "A worker of pytest-xdist crashed.",
        "Run the test that is named without `-n` and with `-s`, to see what it printed.",
    ),
)
GROUPS = (CAUSES, RUNTIME_ERRORS, CRASHES)
