"""roctx.smoke's trace. There is no rocprofv3 without an AMD GPU, so a script stands in for it.

Like the real one, it runs the command that it is given, and the trace holds only the markers that
this command passes to torch.
"""

import os
import subprocess

import pytest

from support.files import script
from support.stand_ins import amd_machine, stand_in_torch

TRACE = "roctx.smoke:trace"
PROFILER = """
while [ "$1" != -- ]; do
    case "$1" in --marker-trace) traced=1;; -d) folder=$2;; esac
    shift
done
shift
[ -z "$traced" ] || export MARKERS="$folder/1_marker_api_trace.csv"
exec "$@"
"""
# What a ROCm build has in C++. `emit_nvtx` is left out, since it needs a GPU to compute on.
MARKER_FUNCTIONS = """
class _Markers:
    def __getattr__(self, function):
        if "BROKEN" in os.environ:
            raise OSError("no libroctx64")
        path = os.environ.get("MARKERS", os.devnull)
        return lambda *names: print(*names, file=open(path, "a"), flush=True)

cuda.nvtx._nvtx = _Markers()
del autograd.profiler.emit_nvtx
"""


@pytest.fixture
def loading(project, tmp_path, rocm):
    """Makes a ROCm torch load its HIP runtime from a folder. Another rocprofv3 is on PATH."""
    script(tmp_path / "bin/rocprofv3", f"touch {tmp_path}/outsider-ran; exit 1")
    project.env = amd_machine(tmp_path, [90402]) | stand_in_torch(
        tmp_path / "site", hip="7.2.1", cuda=None
    )

    with (tmp_path / "site/torch/__init__.py").open("a") as torch:
        torch.write(MARKER_FUNCTIONS)

    def run(folder, *words):
        runtime = folder / "libamdhip64.so.7"
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", runtime], check=True)
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        check = project.run("roctx.smoke", *words, LD_PRELOAD=runtime, PATH=path).check(TRACE)
        assert not (tmp_path / "outsider-ran").exists()
        return check

    return run


@pytest.mark.slow
def test_a_wheel_that_bundles_rocm_is_not_traced(loading, tmp_path):
    assert loading(tmp_path / "site/torch/lib", "--strict", "--require-gpu")["status"] == "skip"


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("profiler", "status", "summary"),
    [
        (PROFILER, "pass", "markers reach a trace"),
        (PROFILER.replace("export MARKERS", "MARKERS"), "warn", "did not reach the trace"),
        (f"export BROKEN=1{PROFILER}", "warn", "torch.cuda.nvtx raised OSError: no libroctx64"),
        ("kill -ABRT $$", "warn", "torch failed: ended by signal 6"),
    ],
    ids=["traces", "traces nothing", "breaks the markers", "crashes"],
)
def test_the_profiler_beside_torchs_runtime_is_used_and_cannot_fail_the_task(
    loading, tmp_path, profiler, status, summary
):
    script(tmp_path / "own/bin/rocprofv3", profiler)
    check = loading(tmp_path / "own/lib")
    assert (check["status"], summary in check["summary"]) == (status, True), check
