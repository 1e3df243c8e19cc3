"""Triton's errors as a GPU's run leaves them, in the words of Triton 3.5 to 3.9."""

import pytest

from kernelwright.building.triton_failures import triton_failure
from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.stages.explain import explain

OUT_OF = (
    "triton.runtime.errors.OutOfResources: out of resource: {}, Required: {}, Hardware limit: {}."
)
THREADS = OUT_OF.format("threads", 2048, 1024)
# For each line: the code, and words of the cause or the fix.
LINES = {
    THREADS: ("launch-failed", "num_warps"),
    OUT_OF.format("shared memory", 196608, 163840): ("shared-memory", "limit is 163840"),
    "device assertion failed: 'i < n', in unknown at a.py:9": ("launch-failed", "'i < n'"),
    "error: couldn't allocate output register for constraint 'f'": ("cuda-only", "PTX"),
    "error: could not allocate output register for constraint 'l'": ("cuda-only", "PTX"),
    "RuntimeError: LLD failed to link hsaco source /tmp/a into object": ("cuda-only", "PTX"),
    "RuntimeError: AMD LLVM 6b-1: AMD assembler rejected generated AMDGCN": ("cuda-only", "PTX"),
    "KeyError: 'Keyword argument launch_pdl was specified but unrecognised'": ("cuda-only", "_pdl"),
    "ValueError: num_ctas > 1 not supported for AMD GPUs": ("cuda-only", "clusters"),
    "ValueError: num_ctas > 1 not supported on gfx942": ("cuda-only", "clusters"),
    "AttributeError(\"module 'triton.language.extra.hip.libdevice' has no attribute 'fast_powf'\")": (
        "cuda-only",
        "no fast_powf",
    ),
    "input_precision must be one of ('ieee', 'tf32'). Got tf32x3": ("cuda-only", '"tf32x3"'),
    "RuntimeError: Failed to find C compiler. Please specify via CC": ("host-toolchain", "gcc"),
    "/tmp/a/hip_utils.c:5:10: fatal error: Python.h: No such file or directory": (
        "host-toolchain",
        "-dev",
    ),
}
KERNEL = "@triton.jit\r\ndef narrow(x):\r\n    y = x + 1\r\n    return y.to(tl.float8e4b15)\r\n"
NARROW = """triton.compiler.errors.CompilationError: at 3:11:
def narrow(x):
    y = x + 1
    return y.to(tl.float8e4b15)
           ^
target doesn't provide conversion for this type.
"""


def traceback(error, *files):
    frames = "".join(f'  File "{file}", line 7, in f\n    g()\n' for file in files)
    return f"Traceback (most recent call last):\n{frames}{error}\n"


@pytest.fixture
def context(project):
    project.write({"ops.py": KERNEL, "a b/test_ops.py": "", ".venv/site-packages/ops.py": ""})
    return Context(Settings(project.root))


@pytest.mark.parametrize("line", LINES, ids=range(len(LINES)))
def test_an_error_is_named_in_a_run_and_in_a_saved_log(context, line):
    (log := context.root / "run.log").write_text(line)
    [check] = explain.stage.function(context, log=log)
    code, words = LINES[line]
    for finding in (triton_failure(context, line), *check.findings):
        assert (finding.code, words in f"{finding.cause} {finding.fix}") == (code, True), finding


def test_the_line_is_the_last_that_the_project_ran(context):
    names = ("ops.py", "a b/test_ops.py", ".venv/site-packages/ops.py", "/elsewhere/ops.py")
    text = traceback(THREADS, *(context.root / name for name in names))
    assert triton_failure(context, text).location == "a b/test_ops.py:7"


def test_a_compile_error_is_at_the_line_that_triton_quotes(context):
    text = traceback(NARROW, context.root / "a b/test_ops.py")
    assert triton_failure(context, text).location == "ops.py:4"


@pytest.mark.parametrize(
    "text",
    [
        f"{traceback(THREADS)}\nDuring handling of the above exception, another exception occurred:\n"
        f"\n{traceback('AssertionError')}",
        f"ops.py:3: UserWarning: falling back after {THREADS}",
        "Autotuning failed with out of resource: threads, Required: 2048, Hardware limit: 1024.",
        "KeyError: 'Keyword argument BLOK was specified but unrecognised'",
    ],
    ids=["caught", "warned", "passed over", "misspelt"],
)
def test_what_did_not_end_the_program_or_is_not_about_amd_is_not_named(context, text):
    assert triton_failure(context, text) is None
