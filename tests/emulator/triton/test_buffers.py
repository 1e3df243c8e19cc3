"""The memory instructions of Triton's kernels, in the project `buffers/`."""

from pathlib import Path

import pytest

from support.triton_projects import marked_lines, triton_project

SOURCES = Path(__file__).with_name("buffers")
# For each marked line: words of the cause, and of the fix.
FAULTS = {
    "before_the_start": ("before the start of its allocation", "mask=(i >= 0)"),
    "read_before_a_view": ("offset -12 from its pointer", "storage_offset()"),
    "add_before_a_view": ("silently drops it", "AMDGCN_USE_BUFFER_OPS=0"),
}


def run_tests(folder, name, arch):
    command = f"python -m pytest {name}"
    project = triton_project(SOURCES, folder)
    return project.run("test.run", "--backend=rocm", f"--arch={arch}", "--command", command)


@pytest.mark.usefixtures("rocm")
def test_a_negative_offset_is_found_and_a_mask_is_not(tmp_path):
    run = run_tests(tmp_path, "offsets.py", "gfx942")
    lines = marked_lines(SOURCES)
    assert run.places == [("out-of-bounds", *lines[name]) for name in FAULTS], run
    for finding, (cause, fix) in zip(run.findings, FAULTS.values(), strict=True):
        assert cause in finding["cause"]
        assert fix in finding["fix"]
    assert "5 passed, 0 failed" in run.check("test.run:rocm:tests")["summary"]


@pytest.mark.slow
@pytest.mark.usefixtures("rocm")
def test_gfx950_runs_its_own_loads_and_conversions(tmp_path):
    run = run_tests(tmp_path, "gfx950.py", "gfx950")
    assert run.findings == [], run
    assert "3 passed, 0 failed" in run.check("test.run:rocm:tests")["summary"]
