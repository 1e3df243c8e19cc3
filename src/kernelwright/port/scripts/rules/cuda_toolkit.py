"""Code that fails without CUDA's toolkit: it runs nvcc, or uses CUDA_HOME or CUDA's version."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code
from kernelwright.port.scripts.model import Examples, Script, ScriptProblem, unchanged
from kernelwright.port.scripts.skipping import plan_for

_SKIP = "Skip it when `torch.version.hip` is set."
_CHOOSE = (
    "When `torch.version.hip` is set, skip it and choose what ROCm needs in place of its result. "
    "ROCm's folder is cpp_extension.ROCM_HOME."
)


def find(script: Script) -> Iterator[ScriptProblem]:
    plan = plan_for(script)
    for node, what in plan.failures.items():
        changes = plan.skip_failure(node)
        fix = _SKIP if changes else _CHOOSE
        yield script.problem(
            node, Code.CUDA_DETECTION, f"On ROCm this fails: it {what}.", fix, changes
        )


EXAMPLES: Examples = (
    (
        """\
def nvcc_version():
    return parse(subprocess.check_output(["nvcc", "-V"]))
version = nvcc_version()
if version < (11, 6):
    raise RuntimeError("too old")
""",
        """\
def nvcc_version():
    return parse(subprocess.check_output(["nvcc", "-V"]))
if not torch.version.hip:
    version = nvcc_version()
    if version < (11, 6):
        raise RuntimeError("too old")
""",
    ),
    (
        """\
if CUDA_HOME is not None:
    version = read_version(CUDA_HOME)
if version < (11, 6):
    print("old")
""",
        """\
if CUDA_HOME is not None:
    version = read_version(CUDA_HOME)
if not torch.version.hip and version < (11, 6):
    print("old")
""",
    ),
    (
        """\
folders = ["src", os.path.join(CUDA_HOME, "include")]
""",
        """\
folders = ["src", *([] if torch.version.hip else [os.path.join(CUDA_HOME, "include")])]
""",
    ),
    (
        """\
major = int(torch.version.cuda.split(".")[0])
if major >= 11:
    flags.append("-DWITH_BF16")
""",
        None,
    ),
    unchanged(
        """\
try:
    banner = subprocess.check_output("nvcc --version", shell=True)
except subprocess.CalledProcessError:
    banner = ""
"""
    ),
    unchanged(
        """\
if torch.version.cuda and int(torch.version.cuda.split(".")[0]) >= 11:
    flags.append("-DWITH_BF16")
"""
    ),
)
