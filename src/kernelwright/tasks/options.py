"""Every option, described once, and the groups in which tasks take them."""

from __future__ import annotations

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
    "log": "The saved output of a build.",
    "lock": "Remove this one lock of torch's, even if its owner could be on another host.",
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
    "no_verify": "Stop after the link.",
}

COMMON = ("project", "timeout", "report", "strict", "verbose")
TOOLCHAIN = (*COMMON, "backend", "rocm", "python")
SELECTION = ("family", "query", "policy", "offset", "require_gpu")
BUILD = (*TOOLCHAIN, "arch", "jobs", *SELECTION)
