"""ext.headers' advice on smaller headers."""

import re
from pathlib import Path

import pytest

from kernelwright.project.model import Extension, Source
from kernelwright.stages.ext.headers.proposals import edited, groups_in
from support.files import write_files
from support.stand_ins import faulty_compiler, stand_in_torch

LARGE = "#include <torch/extension.h>\n"
TENSOR = "#include <ATen/core/Tensor.h>"


def groups(root, files):
    import torch

    write_files(root, files)
    sources = tuple(Source(root / name) for name in files if not name.endswith(".h"))
    return list(groups_in([Extension("demo", root, sources)], Path(torch.__path__[0], "include")))


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        (
            "at::Tensor f(at::Tensor x) { return at::relu(x); }",
            "ATen/core/Tensor.h ATen/ops/relu.h",
        ),
        (
            "AT_DISPATCH_ALL_TYPES TORCH_LIBRARY",
            "ATen/core/Tensor.h ATen/Dispatch.h torch/library.h",
        ),
        ("auto y = torch::empty_like(x);", "torch/types.h"),
        ("#if TORCH_VERSION_MAJOR > 1 // py::arg", "ATen/core/Tensor.h torch/version.h"),
    ],
)
def test_the_first_proposal_has_what_the_file_names(tmp_path, code, lines):
    (group,) = groups(tmp_path, {"a.cpp": LARGE + code})
    assert group.proposals[0][0].lines == tuple(f"#include <{name}>" for name in lines.split())


def test_a_binding_keeps_the_large_header_that_it_had_through_a_shared_one(tmp_path):
    binding = '#include "ops.h"\nPYBIND11_MODULE(m, m) {}\n'
    files = {"ops.h": f"#pragma once\n{LARGE}", "a.cpp": '#include "ops.h"\n', "b.cpp": binding}
    (group,) = groups(tmp_path, files | {"c.cpp": LARGE + "py::object o;"})
    assert {e.path.name: edited(files[e.path.name], [e]) for e in group.proposals[0]} == {
        "ops.h": f"#pragma once\n{TENSOR}\n",
        "b.cpp": LARGE + binding,
    }


@pytest.mark.compiles
def test_only_lines_with_which_the_file_compiled_are_advised(project, tmp_path):
    project.env = stand_in_torch(tmp_path / "site", git_version="small")
    include = tmp_path / "site/torch/include"
    include.unlink()
    headers = {
        "ATen/core/Tensor.h": "namespace at { struct Tensor {}; }\n",
        "torch/types.h": f"{TENSOR}\nnamespace torch {{ using namespace at; enum {{ kInt32 }}; }}\n",
        "torch/extension.h": "#include <torch/types.h>\nnamespace torch { struct Module {}; }\n",
    }
    write_files(include, headers)
    files = {
        "csrc/least.cpp": f"// first\r\n{LARGE}torch::Tensor x;\r\n",
        "csrc/more.cpp": f"{LARGE}int kind = torch::kInt32;\n",
        "csrc/all.cpp": f"{LARGE}torch::Module module;\n",
    }
    run = project.write(files).run("ext.headers", "--backend=cpu", "--only=*.cpp")
    least, more, whole = (run.check(f"ext.headers:{name}") for name in files)
    assert [line.strip() for line in least["details"]] == [
        "csrc/least.cpp:2: replace the include of torch/extension.h with",
        TENSOR,
        "namespace torch { using namespace at; }",
    ]
    assert re.search(r"in \d+ s instead of \d+ s", least["summary"])
    assert more["details"][1:] == ["  #include <torch/types.h>"]
    assert (run.code, whole["details"]) == (0, [])
    assert all((project.root / name).read_bytes() == text.encode() for name, text in files.items())


@pytest.mark.compiles
def test_headers_are_measured_and_files_are_put_in_their_tier(project, tmp_path):
    # Preprocessing shows that each header exists, and compiling them all would take a minute.
    project.env["CXX"] = str(faulty_compiler(tmp_path / "c++", 'set -- "$@" -E'))
    files = {
        "csrc/a.cpp": '#include "a.h"\n',
        "csrc/a.h": "#include <torch/all.h>\n",
        "csrc/b.cpp": "",
    }
    run = project.write(files).run("ext.headers", "--backend", "cpu")
    assert run.code == 0, run
    assert run.check("ext.headers:extension:host")["data"]["files"] == ["csrc/a.cpp"]
    assert run.check("ext.headers:none:host")["data"]["files"] == ["csrc/b.cpp"]
