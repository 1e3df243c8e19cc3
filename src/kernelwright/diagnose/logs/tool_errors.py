"""Errors that one line of output reveals: from compiler drivers, linkers, loaders and torch."""

from __future__ import annotations

from dataclasses import replace

from kernelwright.base.checks import Code, Finding
from kernelwright.base.program import PROGRAM
from kernelwright.diagnose.logs import target_errors
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.line_rules import LineRule, LineRules
from kernelwright.knowledge.libraries import CUDA_LIBRARY, ROCM_LIBRARY
from kernelwright.knowledge.nvcc_options import NVCC_ONLY

_HIP_FLAG = LineRule(
    r"(?:unrecognized command.line|nvcc fatal *: Unknown) option '(--(?:offload-|amdgpu-target|hip-"
    r"|rocm-)[^']*|-f(?:no-)?(?:gpu|hip)-[^']*|-munsafe-fp-atomics)'|language (hip) not recognized",
    Code.HIP_FLAG,
    "`{0}` is for HIP's compiler, but was given to another, such as the host's g++.",
    "Pass it only with the device sources. If this file has kernels, compile it with hipcc.",
)


def _toolkit_skew(
    toolkit: str, names: str, variable: str, library: str, folder: str
) -> list[LineRule]:
    """torch's own check of the toolkit's version, and a library of another major version."""
    other_toolkit = LineRule(
        rf"detected (?:{names}) version \(([\d.]+)\) mismatches"
        rf"|compiled with different ({toolkit}) (?:major )?versions",
        Code.TOOLKIT_SKEW,
        "The toolkit ({0}) is not the version that torch was built with.",
        f"Point {variable} at torch's version, or install the torch that matches.",
    )
    other_library = LineRule(
        rf"(lib{library}[\d.]{{0,20}}): cannot open shared",
        Code.TOOLKIT_SKEW,
        "{0} was not found. What needs it was probably built for another major version of "
        f"{toolkit}.",
        f"Rebuild it with the {toolkit} that torch has, or install a wheel for that {toolkit}. If "
        f"the versions do agree, import torch first, or add {toolkit}'s {folder} folder to "
        "LD_LIBRARY_PATH.",
    )
    return [other_toolkit, other_library]


RULES = LineRules(
    LineRule(
        r"No space left on device|Disk quota exceeded",
        Code.DISK_FULL,
        "The disk is full.",
        "Free some space, or move KERNELWRIGHT_BUILD_DIR and KERNELWRIGHT_CACHE_DIR.",
    ),
    LineRule(
        r"Killed signal terminated|unable to execute command: Killed|^Killed$|\bKilled  +\S|: Killed$"
        r"|(?:due to|ended by|died with) signal 9\b|(?:exit ?code ?:?|code=) ?(?:137|-9)\b|OOMKilled"
        r"|(?:Signal 9 \(|with signal |died with <Signals\.)SIGKILL"
        r"|oom[-_]kill(?: event|:constraint)|invoked oom-killer"
        r"|virtual memory exhausted|(?:cc1plus|LLVM ERROR): out of memory",
        Code.OUT_OF_MEMORY,
        "A process ran out of memory, or was killed, which usually means the same.",
        "In a build, lower --jobs or MAX_JOBS. Or raise the memory limit of the container or job.",
    ),
    LineRule(
        rf"(?:unknown argument|unsupported option|unrecognized command.line option):? '({NVCC_ONLY}[^']*)'"
        r"|(?:no such file or directory|invalid arch name):? '((?:-arch ?=?|arch=)?(?:sm|compute)_[^']*)'",
        Code.NVCC_FLAG,
        "The nvcc option {0} reached a compiler that is not nvcc.",
        "Pass it for CUDA only: under [tool.kernelwright.cuda], or when `torch.version.hip` is None.",
    ),
    replace(
        _HIP_FLAG,
        fix="CMake's `hip::device` adds such options to every C++ source of a target. Link "
        "`hip::host` instead, and give the files with kernels the property `LANGUAGE HIP`. Keep "
        "options of your own under `$<COMPILE_LANGUAGE:HIP>`.",
        when=lambda facts: facts.is_cmake,
    ),
    _HIP_FLAG,
    LineRule(
        r"LLVM option parsing\): Unknown command line argument '([^'=]*)",
        Code.TOOLCHAIN_VERSION,
        "This compiler does not know the option `-mllvm {0}`. It is probably too old for it.",
        "Use the compiler that the project asks for, or remove the option and its `-mllvm`.",
    ),
    LineRule(
        r"(?:invalid value '[^']*' in|unrecognized command.line option) '-std=((?:c|gnu)\+\+\w\w)'"
        r"|Value '(c\+\+\w\w)' is not defined for option 'std'",
        Code.CXX_STANDARD,
        "The compiler does not know -std={0}. It is probably too old for it.",
        "Use a newer compiler, or a version of the project and of torch with an older standard.",
    ),
    LineRule(
        r"cannot determine (?:amdgcn|AMDGPU|hip|HIP) architecture",
        Code.ARCH_UNKNOWN,
        "The target is `native`, or none is named, and the compiler finds no GPU to take it from.",
        "Name the targets, such as gfx942, in --arch or PYTORCH_ROCM_ARCH, and remove any "
        "`--offload-arch=native`.",
    ),
    LineRule(
        r"invalid target ID '([^']*)'|[Uu]nsupported (?:HIP )?gpu architecture:? '?([\w:+-]*)",
        Code.ARCH_UNKNOWN,
        "The compiler does not know the GPU target '{0}'.",
        "Name current targets, such as gfx942, in --arch or PYTORCH_ROCM_ARCH.",
    ),
    LineRule(
        r"Unknown CUDA arch \(([^)]*)\)",
        Code.ARCH_UNKNOWN,
        "This torch does not know the CUDA target '{0}'.",
        "Correct TORCH_CUDA_ARCH_LIST, which takes targets such as 9.0, or install a newer torch.",
    ),
    LineRule(
        r"^arch_list\[-1\] \+= .\+PTX",
        Code.ARCH_UNKNOWN,
        "No CUDA target is named, and torch finds no GPU to take it from.",
        "Name the targets, such as 9.0, in TORCH_CUDA_ARCH_LIST.",
    ),
    LineRule(
        r"No (?:HIP|CUDA) GPUs are available|no (?:ROCm|CUDA)-capable device is detected"
        r"|\bhipErrorNoDevice",
        Code.NO_GPU,
        "The process sees no GPU.",
        f"Run `{PROGRAM} env.check` where this ran. It looks at the driver, the permissions and "
        "the variables that hide GPUs.",
    ),
    LineRule(
        r"No module named 'torch'",
        Code.NO_TORCH,
        "The Python that ran this has no torch. If pip or uv was building a package, that is "
        "probably because it builds in an isolated environment.",
        "Install torch first, and then the package with `--no-build-isolation`.",
    ),
    LineRule(
        r"version [`'](hip_[\d.]+)' not found",
        Code.TOOLKIT_SKEW,
        "The HIP runtime that was loaded is older than the one that was linked: it lacks {0}.",
        "torch loads its own copy: build with torch's version of ROCm, or install a newer torch.",
    ),
    *_toolkit_skew("ROCm", "ROCm|HIP", "ROCM_PATH", rf"{ROCM_LIBRARY}\.so\.\d", "lib"),
    *_toolkit_skew("CUDA", "CUDA", "CUDA_HOME", rf"{CUDA_LIBRARY}\.so\.[1-9]\d", "lib64"),
    LineRule(
        r"PyTorch version mismatch",
        Code.SOURCE_SKEW,
        "PyTorch's sources or tests are from a different release than the installed wheel.",
        "Check out the wheel's release, or install the wheel of these sources.",
    ),
    LineRule(
        r"Torch not compiled with CUDA|Found no NVIDIA driver|CUDA_HOME environment variable is not set"
        r"|(?:cannot find -l|lib)(?:torch_hip|torch_cuda|c10_hip|c10_cuda)"
        r"(?:\.so: cannot open|:|$)",
        Code.WRONG_TORCH,
        "The installed torch was not built for this GPU's vendor, or cannot find its toolkit.",
        "For an AMD GPU install torch from a ROCm index, and check that `torch.version.hip` is set.",
    ),
    LineRule(
        rf"(lib{ROCM_LIBRARY})\.so\.\d+, needed by \S{{1,300}} may conflict with"
        r"|CommandLine Error: Option '[\w-]+' registered more than (?:once)",
        Code.DUPLICATE_RUNTIME,
        "One process loads two copies of a ROCm library. {0}",
        "Build with torch's major version of ROCm, and take other ROCm folders off LD_LIBRARY_PATH.",
    ),
    LineRule(
        r"(?:\bhip[A-Z]|HIP).{0,99}[Cc]ontext is destroyed|hipErrorContextIsDestroyed",
        Code.DUPLICATE_RUNTIME,
        "HIP got a stream or a kernel that it does not know (error 709). Probably the process has "
        "two HIP runtimes: torch's own, and the system's.",
        "Look for two files named libamdhip64 in /proc/PID/maps. Import torch first, build with "
        "its major version of ROCm, and take other ROCm folders off LD_LIBRARY_PATH.",
    ),
    LineRule(
        rf"(?:cannot find|unable to find library) -l({CUDA_LIBRARY})(?![\w+.-])"
        r"|(?<!\S)(\S*bin/nvcc)'?: (?:not found|No such file)",
        Code.MISSING_SDK_PART,
        "A part of the CUDA toolkit is missing: {0}.",
        "Set CUDA_HOME to a complete installation. A build for another vendor must not ask for it.",
    ),
    LineRule(
        r"cannot find (ROCm device library|HIP runtime)|(ROCM_HOME) environment variable is not set"
        r"|(?<!\S)(\S*bin/(?:hipcc|clang\+*))'?: (?:not found|No such file)",
        Code.MISSING_SDK_PART,
        "A part of the GPU toolkit is missing: {0}.",
        f"Set ROCM_PATH to a complete installation, or run `{PROGRAM} toolchain.fetch`.",
    ),
    LineRule(
        rf"(?:cannot find|unable to find library) -l({ROCM_LIBRARY})(?![\w+.-])"
        rf"|(lib{ROCM_LIBRARY}\.so): cannot open shared",
        Code.MISSING_SDK_PART,
        "ROCm's library {0} was not found.",
        "Install its ROCm package and set ROCM_PATH to that installation, or use a ROCm torch, "
        "which brings most of them. Of ROCm's math libraries, a fetched toolchain links only "
        "hipBLAS and hipBLASLt. If nothing in the library is called, take it off the link.",
    ),
    LineRule(
        r"version [`']((?:GLIBCXX|CXXABI|GLIBC)_[\d.]+)' not found",
        Code.HOST_TOOLCHAIN,
        "The C or C++ library that was loaded is older than the compiler's: it lacks {0}.",
        "Update it (in conda: `conda install -c conda-forge libstdcxx-ng`), or use an older CXX.",
    ),
    LineRule(
        r"unsupported (GNU|clang) version",
        Code.HOST_TOOLCHAIN,
        "The host's {0} compiler is too new for this nvcc.",
        "Install an older one and name it in CC and CXX, or use a newer CUDA toolkit.",
    ),
    LineRule(
        r"Ninja is required to load|\bninja: (?:command )?not found"
        r"|No such file or directory: 'ninja'",
        Code.HOST_TOOLCHAIN,
        "The program `ninja` is not on PATH, or does not run.",
        "Run `pip install ninja`. If it is installed already, activate its environment, or add "
        "that environment's bin folder to PATH.",
    ),
    LineRule(
        r"\b([cg]\+\+): (?:command )?not found"
        r"|No such file or directory: '([cg]\+\+)'|cannot (?:find|execute) (?:-l|')(stdc\+\+|cc1plus)"
        r"|Could not find (standard C\+\+ header)",
        Code.HOST_TOOLCHAIN,
        "{0} is missing.",
        "Install g++, with the libstdc++ headers of the newest GCC.",
    ),
    LineRule(
        r"(?:cannot find|unable to find library) -l([\w+.-]+)"
        r"|(?<![\w+.-])(lib[\w+.-]{1,99}\.so[\d.]{0,20}): cannot open shared",
        Code.UNDEFINED_SYMBOL,
        "The library {0} was not found.",
        "Install it or name its folder with -L. If it is torch's own, import torch first.",
    ),
    LineRule(
        r"recompile with -fPIC",
        Code.BUILD_ERROR,
        "An object that was compiled without -fPIC cannot be a part of a shared library.",
        "Set POSITION_INDEPENDENT_CODE on the static and object libraries that it links.",
        when=lambda facts: facts.is_cmake,
    ),
    LineRule(
        r"multiple definition of [`']([^']+)'|duplicate symbol: (.+)",
        Code.DUPLICATE_SYMBOL,
        "{0} is defined in more than one source.",
        "Keep one definition, or make it `inline` or `static` if it is in a header.",
    ),
    LineRule(
        r"(HSA_OVERRIDE_GFX_VERSION(?:[=_]\S{0,20})?).{0,99} invalid"
        r"|[Ii]nvalid .{0,99}(HSA_OVERRIDE_GFX_VERSION)"
        r"|(HSA_OVERRIDE_GFX_VERSION=(?:gfx\w*|$))",
        Code.HSA_OVERRIDE,
        "{0} is not three numbers, so the runtime finds no GPU.",
        "Unset it. To treat the GPU as another model, use the form 9.4.2.",
    ),
    LineRule(
        r"Conflicting visibility|HIP_VISIBLE_DEVICES contains more devices than",
        Code.VISIBILITY_CONFLICT,
        "The variables that choose GPUs contradict each other.",
        "Keep ROCR_VISIBLE_DEVICES, and unset HIP_VISIBLE_DEVICES and GPU_DEVICE_ORDINAL.",
    ),
    LineRule(
        r"(/dev/(?:kfd|dri/\w{1,12})).{0,99}(?:Permission denied|not permitted)"
        r"|Permission denied.{0,99}(/dev/kfd)",
        Code.DEVICE_ACCESS,
        "This user may not open {0}.",
        "Join the render group and log in again; give a container `--device /dev/kfd --device /dev/dri`.",
    ),
    LineRule(
        r"file_baton\.py\", line \d+,? in wait",
        Code.STALE_LOCK,
        "torch was waiting on a `lock` file. After a build is killed, it waits for ever.",
        f"Run `{PROGRAM} build.clean --locks`, or delete `lock` in the extension's build folder.",
    ),
    LineRule(
        r"exceeded the maximum execution time|execution took longer than|DUE TO TIME LIMIT"
        r"|subprocess\.TimeoutExpired|[Bb]uild timed out",
        Code.TIMEOUT,
        "It was stopped by a time limit.",
        f"Run it under `{PROGRAM} doctor --command`, which says what it was doing or waiting for.",
    ),
)


def explain_line(line: str, facts: BuildFacts) -> Finding | None:
    is_about_target = any(map(line.__contains__, target_errors.KEYWORDS))
    finding = target_errors.explain_target(line) if is_about_target else None
    return finding or RULES.explain(line, facts)


def counts_in_warning(finding: Finding) -> bool:
    """Whether this is a failure even if the log calls it a warning.

    A linker only warns about two runtimes, but the library then crashes. A package only warns that
    its library did not load, but then lacks its operators.
    """
    return finding.code == Code.DUPLICATE_RUNTIME or finding.subject.startswith("libamdhip64.so.")
