"""roctx.smoke's trace. There is no rocprofv3 without an AMD GPU, so scripts stand in for it."""

import os
import subprocess

import pytest

from support.files import script
from support.stand_ins import amd_machine, stand_in_torch

TRACE = "roctx.smoke:trace"
TRACING = 'echo kernelwright-marker > "$5/1_marker_api_trace.csv"'


@pytest.fixture
def loading(project, tmp_path, rocm):
    """Makes a ROCm torch load its HIP runtime from a folder. Another rocprofv3 is on PATH."""
    script(tmp_path / "bin/rocprofv3", f"touch {tmp_path}/outsider-ran; exit 1")
    project.env = amd_machine(tmp_path, [90402]) | stand_in_torch(
        tmp_path / "site", hip="7.2.1", cuda=None
    )

    def run(folder, *words):
        runtime = folder / "libamdhip64.so.7"
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", runtime], check=True)
        path = f"{tmp_path}/bin:{os.environ['PATH']}"
        check = project.run("roctx.smoke", *words, LD_PRELOAD=runtime, PATH=path).check(TRACE)
        assert not (tmp_path / "outsider-ran").exists()
        return check

    return run


def test_a_wheel_that_bundles_rocm_is_not_traced(loading, tmp_path):
    assert loading(tmp_path / "site/torch/lib", "--strict", "--require-gpu")["status"] == "skip"


@pytest.mark.parametrize(
    ("profiler", "status"), [(TRACING, "pass"), ("true", "warn"), ("kill -ABRT $$", "warn")]
)
def test_the_profiler_beside_torchs_runtime_is_used_and_cannot_fail_the_task(
    loading, tmp_path, profiler, status
):
    script(tmp_path / "own/bin/rocprofv3", profiler)
    assert loading(tmp_path / "own/lib")["status"] == status
