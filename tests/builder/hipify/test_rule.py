"""Our rule for what is hipified, against torch's own call of hipify on the same tree."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils import cpp_extension
from torch.utils.hipify import hipify_python

from kernelwright.builder.hipify.child import hipify_files
from kernelwright.builder.hipify.rule import HipifyRule
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.script.declarations import extension_from
from support.files import write_files
from support.sources import kernel
from support.stand_ins import stop_torchs_load_after_hipify

FOLDERS = ["", "src/", "src/cuda/", "inc/", "inc/lib/", "third_party/", "build/", "../outside/"]
HEADERS = ["a.h", "b.cuh", "c.hpp", "d.inl", "e.cu"]
SPELLINGS = [
    '#include "{}"',
    "#include <{}>",
    '# include "{}"',
    '#include "../{}"',
    "#include <lib/{}>",
]
INCLUDE_DIRS = ["ROOT/inc", "inc", "ROOT/third_party", "ROOT/src", "ROOT/../demo/inc", "OUT"]
NO_OPTIONS = ("define_macros", "undef_macros", "extra_compile_args", "extra_objects", "libraries")


@st.composite
def trees(draw):
    """A source, and headers that include only those of a later name."""
    files = {}
    for number, name in enumerate(["k.cu", *HEADERS]):
        places = st.lists(st.sampled_from(FOLDERS), min_size=1, max_size=4, unique=True)
        for folder in draw(places) if number else [draw(st.sampled_from(FOLDERS[:3]))]:
            lines = [draw(st.sampled_from(SPELLINGS)).format(later) for later in HEADERS[number:]]
            body = draw(st.sampled_from(["int plain;", " cudaStream_t stream;"]))
            files[folder + name] = "\n".join([*lines, body, ""])
    return files


def torchs_own(kind, source, folders, build_directory, monkeypatch):
    """Run torch's `CUDAExtension` or `load` as on ROCm, as far as its hipify."""
    stop_torchs_load_after_hipify(monkeypatch)
    if kind == "gpu":
        cpp_extension.CUDAExtension("demo", [source], include_dirs=list(folders))
        return
    build_directory.mkdir(exist_ok=True)
    options = {"extra_include_paths": folders, "build_directory": str(build_directory)}
    cpp_extension.load("demo", [source], **options)


@pytest.mark.parametrize(
    ("kind", "build_directory"), [("gpu", None), ("load", None), ("load", "."), ("load", "src")]
)
@settings(max_examples=40)
@given(trees(), st.lists(st.sampled_from(INCLUDE_DIRS), max_size=3))
def test_the_same_files_get_the_same_names_and_text(
    tmp_path_factory, kind, build_directory, files, folders
):
    top = tmp_path_factory.mktemp("tree")
    root = top / "demo"
    root.mkdir()
    write_files(root, files)
    folders = [f.replace("ROOT", str(root)).replace("OUT", f"{top}/outside") for f in folders]
    source = next(iter(files))
    declared = dict.fromkeys(
        (*NO_OPTIONS, "library_dirs", "runtime_library_dirs", "extra_link_args"), ()
    )
    declared |= {"py_limited_api": False, "package_dir": {}, "suffix": ".so", "name": "demo"}
    declared |= {
        "kind": kind,
        "sources": [source],
        "include_dirs": folders,
        "extra_include_paths": folders,
        "build_directory": build_directory and str(root / build_directory),
    }
    extension, _ = extension_from(declared, root, ROCM)
    scratch = tmp_path_factory.mktemp("scratch")

    def translated(path):
        name = f"staged{path.suffix}"
        return hipify_files.translate(
            hipify_python, path.read_text(), name, scratch, extension=True
        )[0]

    ours = HipifyRule(extension.hipify, root, frozenset([root / source])).apply(
        Path.read_text, translated
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(root)
        jit = root / build_directory if build_directory else top / "jit"
        torchs_own(kind, source, folders, jit, monkeypatch)

    theirs = {
        Path(path): (
            Path(new),
            Path(new).read_text().removeprefix(hipify_python.HIPIFY_C_BREADCRUMB),
        )
        for path, result in hipify_python.HIPIFY_FINAL_RESULT.items()
        if (new := result.hipified_path) not in (None, path)
    }
    if kind == "load":
        # It also translates headers that nothing includes. Equal texts include the same files.
        theirs = {
            path: each for path, each in theirs.items() if path in ours or path == root / source
        }
    assert {path: (each.path, each.text) for path, each in ours.items()} == theirs


SETUP = """\
import os
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
flags = ["-I" + os.path.abspath("by_flag")]
setup(ext_modules=[CUDAExtension("demo", {sources}, include_dirs=["inc"], extra_compile_args=flags)])
"""
NEEDS_HIPIFY = "#include <cuda_runtime.h>\n"


def test_a_setup_py_gets_the_verdicts_of_torchs_build(project, rocm):
    files = {
        "flag.cu": '#include "cuda_part.h"\n',
        "by_flag/cuda_part.h": NEEDS_HIPIFY,
        "portable.cu": '#include <portable.h>\n#include "beside.h"\n#include <listed.h>\n'
        + kernel(),
        "by_flag/portable.h": "#ifdef __CUDACC__\n#error this is the branch for nvcc\n#endif\n",
        "beside.h": NEEDS_HIPIFY,
        "inc/listed.h": NEEDS_HIPIFY,
        "cuda/moved.cu": '\n#include "left_behind.inl"\n',
        "cuda/left_behind.inl": "",
        "line.cu": '#include "line.h"\n',
        "line.h": "__global__ void k() {}\nbroken\n;",
    }
    sources = ["flag.cu", "portable.cu", "cuda/moved.cu", "line.cu"]
    project.write({**files, "setup.py": SETUP.format(sources=sources)})
    run = project.run("build.each", "--backend=rocm")
    assert run.statuses["build.each:portable.cu"] == "pass"
    assert run.places == [
        ("hipify-miss", "by_flag/cuda_part.h", 1),
        ("hipify-miss", "cuda/moved.cu", 2),
        ("build-error", "line.h", 2),
    ]
    assert not list(project.root.glob("*hip*"))
