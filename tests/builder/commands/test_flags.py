"""Our commands against those that the installed torch writes for its own loader."""

import json
import re
import shlex

import pytest
from torch.utils import cpp_extension

from support.sources import kernel

pytestmark = pytest.mark.compiles


def torch_flags(tmp_path, monkeypatch, backend):
    monkeypatch.setenv("PYTORCH_ROCM_ARCH", "gfx942")
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    monkeypatch.setattr(cpp_extension, "IS_HIP_EXTENSION", backend == "rocm")
    monkeypatch.setattr(cpp_extension, "ROCM_HOME", "/rocm")
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", "/cuda")
    path = tmp_path / "torch.ninja"
    extras = [[] for _ in range(5)]
    cpp_extension._write_ninja_file_to_build_library(
        str(path), "demo", ["a.cu", "b.cpp"], *extras, True, False, False
    )
    values = dict(re.findall(r"^(\w+) = (.*)", path.read_text(), re.MULTILINE))
    return [
        shlex.split(f"{values[p + 'cflags']} {values[p + 'post_cflags']}") for p in ("cuda_", "")
    ]


def meaningful(words):
    ours = ("-isystem", "-MD", "-MF", "-c", "-o", "-x", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    return {
        word for word in words if word.startswith("-") and not word.startswith(("-cuid", *ours))
    }


@pytest.mark.parametrize(("backend", "toolchain"), [("rocm", "rocm"), ("cuda", "nvcc")])
def test_flags_are_those_of_torch(project, tmp_path, monkeypatch, request, backend, toolchain):
    request.getfixturevalue(toolchain)
    expected = torch_flags(tmp_path, monkeypatch, backend)
    project.write({"csrc/a.cu": kernel(), "csrc/b.cpp": ""}).configure('sources = ["csrc"]')
    library = project.run("build.full", "--backend", backend, "--no-verify").library
    entries = json.loads((library.parent / "compile_commands.json").read_text())
    assert [entry["file"] for entry in entries] == [
        f"{project.root}/csrc/{n}" for n in ("a.cu", "b.cpp")
    ]
    for entry, words in zip(entries, expected, strict=True):
        assert meaningful(entry["arguments"]) == meaningful([*words, "-fPIC"])


def test_a_rocm_torch_gives_its_own_headers_and_libraries(project, rocm, rocm_torch):
    run = project.write({"csrc/a.cu": kernel()}).run("build.full", **rocm_torch)
    ninja_file = (run.library.parent / "build.ninja").read_text()
    assert run.report["artifacts"][0]["cross"] is False
    assert "-ltorch_hip" in ninja_file
    assert "overlay" not in ninja_file
    assert run.check("build.full:rocm:run")["summary"] == "compiled, not run: no usable AMD GPU"
