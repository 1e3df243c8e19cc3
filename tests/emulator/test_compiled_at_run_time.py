"""`test.run` on kernels that a project compiles as it runs, and the lines that their faults get."""

from pathlib import Path

import pytest

from kernelwright.emulator.hiprtc.lines import origin_of
from support.files import write_files
from support.triton_projects import marked_lines, triton_project

SOURCE = "__global__ void k(int* x) {\n  int i = threadIdx.x;\n  x[i] = 7;\n  x[i + 1] = 0;\n}\n"
OTHER = "__global__ void other(int* x, int i) {\n  x[i] = 7;\n}\n"


def test_each_fault_has_the_best_line_there_is(rocm, tmp_path):
    project = triton_project(Path(__file__).with_name("compiled_at_run_time"), tmp_path)
    run, lines = project.run("test.run", "--backend=rocm"), marked_lines(project.root)
    assert "6 passed" in run.stdout, run
    assert run.places == [
        ("out-of-bounds", *lines["template"]),
        ("out-of-bounds", *lines["launch"]),
        ("stream-race", *lines["default"]),
        ("launch-failed", *lines["rejected"]),
    ], run
    assert "uses.py:{1}".format(*lines["side"]) in run.findings[2]["cause"]


@pytest.mark.parametrize(
    ("files", "origin"),
    [
        ({"a.cu": "\ufeff" + SOURCE.replace("\n", "\r\n"), "b.cu": OTHER}, ("a.cu", 3)),
        ({"a.cpp": "\n" + "".join(f'"{line}\\n"\n' for line in SOURCE.split("\n"))}, ("a.cpp", 4)),
        ({"a.py": OTHER + SOURCE.replace("7", "{value}")}, ("a.py", 6)),
        ({"a.py": OTHER}, None),
        ({"a.py": SOURCE, "b.py": SOURCE}, None),
    ],
    ids=["file", "literals", "template", "one line alone", "two copies"],
)
def test_a_line_of_hiprtcs_source_is_found_by_its_text(tmp_path, files, origin):
    root = tmp_path / "project"
    write_files(root, files)
    write_files(tmp_path, {"k.cu": SOURCE})
    assert origin_of(tmp_path / "k.cu", 3, root) == (origin and (root / origin[0], origin[1]))
