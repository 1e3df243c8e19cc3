"""Every task and option, described once."""

from __future__ import annotations

from dataclasses import dataclass

VALUES = {
    "project": "The project's folder. Default: the one that you are in.",
    "backend": "auto, rocm, cuda or cpu. Default: auto.",
    "rocm": "The HIP version to use, such as 7.2.",
    "arch": 'GPU targets, such as "gfx942;gfx950". Default: the GPUs present, else gfx942.',
    "python": "The interpreter whose torch is used. Default: the one that runs this.",
    "jobs": "Commands at a time. Default: what cores and memory allow, at most 16.",
    "timeout": "Seconds for each command. Default: 900 to compile, 60 for a probe.",
    "report": "Write the checks to this file: .json, or .xml for JUnit.",
    "loader": "ninja, or torch for a bounded run of torch's own load. Default: ninja.",
    "command": 'Watch and diagnose this build command instead, such as "python build.py".',
    "library": "Any extension library or wheel. Default: the project's newest builds.",
    "log": "The saved output of a build.",
    "lock": "Remove this one lock of torch's, even if its owner could be on another host.",
    "pytorch_dir": "A PyTorch checkout, whose version.txt must match the wheel.",
    "expect_torch": "The torch that should be installed, such as 2.10 or 2.10+rocm7.0.",
    "remote": "For git's hook: read the refs being pushed to this remote from standard input.",
    "family": "Use only these GPUs: gfx942, gfx94X or gfx950-dcgpu.",
    "query": "The candidates: all GPUs, or unique for one of each kind. Default: all.",
    "policy": "Use a single candidate, or all. Default: single.",
    "offset": "Which candidate the single policy takes, from 0.",
}
FLAGS = {
    "strict": "Fail on warnings, and on skips other than for absent hardware.",
    "require_gpu": "Fail if no GPU is usable.",
    "verbose": "Show more.",
    "locks": "Remove the locks that killed builds left in torch's caches, and nothing else.",
    "allow_version_mismatch": "Warn about version skew instead of failing.",
    "no_pch": "Use no precompiled headers.",
    "cache": "Empty the shared caches instead. Toolchains stay.",
    "no_verify": "Stop after the link.",
}

COMMON = ("project", "timeout", "report", "strict", "verbose")
TOOLCHAIN = (*COMMON, "backend", "rocm", "python")
SELECTION = ("family", "query", "policy", "offset", "require_gpu")
SKEW = ("pytorch_dir", "allow_version_mismatch")
PROBE = (*TOOLCHAIN, "arch", "jobs", *SELECTION)
BUILD = (*PROBE, *SKEW, "no_pch")


@dataclass(frozen=True)
class TaskSpec:
    # As `module.function`, so that a stage is imported only when it runs.
    stage: str
    summary: str
    options: tuple[str, ...]
    # The options that go to the stage as arguments, and not into the settings.
    own: tuple[str, ...] = ()

    @property
    def takes(self) -> tuple[str, ...]:
        return (*self.own, *self.options)


TASKS = {
    "doctor": TaskSpec(
        "doctor.doctor",
        "Run every stage, then name the first cause and its fix.",
        BUILD,
        ("command",),
    ),
    "explain": TaskSpec("doctor.explain", "Diagnose a saved build log.", COMMON, ("log",)),
    "env.check": TaskSpec(
        "environment.check_environment", "Check torch, compilers, GPUs and variables.", PROBE
    ),
    "env.gpus": TaskSpec(
        "selection.list_gpus", "List the GPUs, and select among them.", (*TOOLCHAIN, *SELECTION)
    ),
    "env.skew": TaskSpec(
        "skew.check_skew",
        "Compare the versions that must agree.",
        (*TOOLCHAIN, *SKEW),
        ("expect_torch",),
    ),
    "env.exports": TaskSpec(
        "toolchains.exports", "Print shell exports for the toolchain.", (*TOOLCHAIN, "arch")
    ),
    "toolchain.list": TaskSpec(
        "toolchains.list_toolchains", "List the toolchains found.", (*COMMON, "python")
    ),
    "toolchain.fetch": TaskSpec(
        "toolchains.fetch_toolchain",
        "Get a ROCm toolchain, without root.",
        (*COMMON, "rocm", "python"),
    ),
    "hip.compile": TaskSpec(
        "probes.hip_compile", "Compile, link and run a kernel without torch.", PROBE
    ),
    "ext.smoke": TaskSpec(
        "probes.ext_smoke", "Build small extensions with torch's own loader.", PROBE
    ),
    "ext.headers": TaskSpec(
        "headers.headers", "Measure what torch's headers cost, and who pays.", PROBE
    ),
    "roctx.smoke": TaskSpec(
        "markers.roctx_smoke", "Try ROCTX and NVTX markers.", (*TOOLCHAIN, *SELECTION)
    ),
    "build.sources": TaskSpec(
        "build.sources", "Show the project as it was understood.", (*TOOLCHAIN, "arch")
    ),
    "build.each": TaskSpec("porting.each", "Compile each source alone.", BUILD),
    "build.incremental": TaskSpec(
        "narrowing.incremental", "Link growing sets of sources.", BUILD, ("loader",)
    ),
    "build.full": TaskSpec(
        "build.full", "Build the whole library, then verify it.", BUILD, ("no_verify", "loader")
    ),
    "build.inspect": TaskSpec(
        "inspection.inspect", "Show what a library holds and needs.", TOOLCHAIN, ("library",)
    ),
    "build.package": TaskSpec(
        "packaging.package", "Write the layout that Hugging Face's kernels loads.", BUILD
    ),
    "build.clean": TaskSpec(
        "build.clean",
        "Remove what the tool made, and nothing else.",
        COMMON,
        ("cache", "locks", "lock"),
    ),
    "check.prepush": TaskSpec(
        "prepush.prepush",
        "Compile what the unpushed commits affect.",
        (*TOOLCHAIN, "arch", "jobs", "no_pch"),
        ("remote",),
    ),
    "hooks.install": TaskSpec(
        "hooks.install_hook",
        "Run check.prepush before each git push.",
        (*COMMON, "backend", "python"),
    ),
}
