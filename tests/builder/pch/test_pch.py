"""Precompiled headers must never change a verdict or the code."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kernelwright.base.files import write_if_changed
from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects
from support.files import script, write_files
from support.project import Project
from support.stand_ins import stand_in_torch

pytestmark = pytest.mark.no_ccache

REAL = """\
#define BLOCK_OF_THIS_FILE 64
#include <math.h>
#include <cuda_runtime.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>
#include <c10/cuda/CUDAGuard.h>

template <typename T>
__global__ void scale(T* x, int n) {
  CUDA_KERNEL_ASSERT(n > 0);
  x[threadIdx.x] = x[threadIdx.x] * static_cast<T>(n) + c10::complex<float>(1, n).imag();
}
void run(torch::Tensor x) {
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "scale", [&] {
    scale<<<1, 64, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<scalar_t>(), x.size(0));
  });
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""
# These take the place of torch's headers where a test is about the rules, and a minute is too long.
SMALL = {
    "ATen/ATen.h": """\
#pragma once
#include <helper.h>
#include <cstdio>
#ifdef WIDE
constexpr int width = 8;
#else
constexpr int width = 4;
#endif
#ifdef __HIP_PLATFORM_AMD__
#define FROM_TORCH 1
#endif
inline const char* place() { return __FILE__; }
""",
    "torch/all.h": "#pragma once\n#include <ATen/ATen.h>\nconstexpr int in_all = 1;\n",
    "torch/script.h": "#pragma once\n#include <ATen/ATen.h>\n",
    "torch/extension.h": "#pragma once\n#include <torch/all.h>\n",
    "torch/torch.h": "#ifdef TORCH_API_INCLUDE_EXTENSION_H\n#include <torch/extension.h>\n#endif\n",
    "c10/widen.h": "#pragma once\n#define WIDE\n",
    "c10/needs_torch.h": "#pragma once\nconstexpr int twice = 2 * width;\n",
    "helper.h": "constexpr int helper = 1;\n",
}
HOST_COMPILERS = ["cxx", pytest.param("clang", marks=pytest.mark.slow)]
TORCH = "#include <torch/extension.h>\n"
USE = TORCH + "static_assert(width == 4);\n"
# A wrong value must change the object. An error would be hidden by the plain compile that follows.
SHOW = """
#ifndef EXTRA
#define EXTRA 0
#endif
template <int> void show() {}
template void show<width + EXTRA>();
void* used[] = {(void*)&fopen, (void*)place()};
"""


def instructions(library):
    with elf.opened(library) as file:
        images = code_objects(elf.section_bytes(file, ".hip_fatbin"))
        return [
            (arch, elf.parse(image).get_section_by_name(".text").data()) for arch, image in images
        ]


def timings(run):
    assert run.code == 0, run
    return "\n".join(detail for check in run.report["checks"] for detail in check["details"])


@pytest.mark.slow
def test_gpu_instructions_and_exported_symbols_equal_a_plain_builds(project, rocm):
    def build(*words):
        run = project.run("build.full", "--backend=rocm", "--verbose", "--jobs=2", *words)
        return timings(run), instructions(run.library), set(elf.read_library(run.library).defined)

    project.write({"csrc/a.cu": REAL})
    how, code, symbols = build()
    assert "host pass" in how
    assert "plain compile" not in how
    plain_how, plain_code, plain_symbols = build("--no-pch")
    assert "plain compile" in plain_how
    assert code[0][1]
    assert code == plain_code
    assert symbols == plain_symbols


@pytest.mark.slow
def test_the_headers_that_may_be_moved_change_no_line_of_the_real_torchs(project, rocm):
    large = ["ATen/ATen.h", "torch/all.h", "torch/extension.h"]
    movable = [
        *("hip/hip_fp16.h", "hip/hip_runtime_api.h", "hip/hip_runtime.h", "math.h", "stdlib.h"),
        *("assert.h", "complex", "c10/hip/HIPException.h", "c10/hip/HIPStream.h"),
        *("c10/hip/HIPGuard.h", "ATen/Tensor.h", "torch/library.h", "Python.h", "pybind11/stl.h"),
        *("ATen/hip/HIPContext.h", "torch/script.h", "torch/extension.h"),
    ]
    project.write({"csrc/a.cu": "", "csrc/b.cpp": ""})
    folder = project.run("build.full", "--backend=rocm", "--no-verify").library.parent

    def lines(argv, names):
        write_files(folder, {"order.h": "".join(f"#include <{name}>\n" for name in names)})
        side = ["--offload-device-only"] if "hip" in argv else ["-x", "c++"]
        command = [*argv[: argv.index("-MD")], *side, "-E", "-P", "-dD", "order.h", "-o", "-"]
        env = {**os.environ, "HIP_PLATFORM": "amd", "HIP_CLANG_PATH": str(rocm / "llvm/bin")}
        text = subprocess.check_output(command, cwd=folder, env=env | {"ROCM_PATH": str(rocm)})
        # __COUNTER__ numbers these variables in the order of the headers.
        text = re.sub(rb"torch_warn_once_\d+", b"", text)
        # The C library words its attributes by what was read before, to no effect on the code.
        return {b"".join(line.split()) for line in text.splitlines() if b"alloc_" not in line}

    for entry in json.loads((folder / "compile_commands.json").read_text()):
        own = lines(entry["arguments"], movable)
        assert len(own) > 100_000
        assert own == lines(entry["arguments"], large + movable)


@pytest.fixture(scope="module")
def small_machine(tmp_path_factory, rocm):
    """A torch with SMALL for headers, and a cache. Shared, since probing a torch takes seconds."""
    top = tmp_path_factory.mktemp("small")
    env = stand_in_torch(top / "site", git_version="small")
    (top / "site/torch/include").unlink()
    return top, {**env, "KERNELWRIGHT_CACHE_DIR": str(top / "cache"), "ROCM_PATH": str(rocm)}


@pytest.fixture
def include(small_machine):
    """The small torch's include folder, as it was before any test changed it."""
    folder = small_machine[0] / "site/torch/include"
    for name, text in SMALL.items():
        write_if_changed(folder / name, text)
    return folder


@pytest.fixture
def cache(project, small_machine, include):
    """Gives the project the small torch, and a cache without PCHs or objects."""
    top, env = small_machine
    project.env = dict(env)
    for used in (*top.glob("cache/*/headers"), *top.glob("cache/*/ccache")):
        shutil.rmtree(used)
    return top / "cache"


@pytest.fixture(params=[".cu", ".cpp"])
def suffix(request):
    return request.param


@pytest.fixture
def small(suffix, project, cache):
    """Builds as many files of one text as make their header worth precompiling."""

    def build(text, *words, within=project, more=None):
        names = "ab" if suffix == ".cu" else "abcd"
        within.write({f"csrc/{name}{suffix}": text for name in names} | (more or {}))
        return within.run("build.each", "--jobs=1", "--verbose", *words)

    return build


def outcomes(project, *words):
    """Build. Return each file's symbols, or None if it failed; and how each was compiled."""
    run = project.run("build.each", "--verbose", *words)
    symbols, how = {}, {}
    for check in run.report["checks"]:
        if check["log"]:
            name, log = Path(check["id"]).stem, Path(check["log"])
            how[name], symbols[name] = "".join(check["details"]), None
            if check["status"] != "fail":
                path = log.parent.parent / f"obj/{log.stem}.o"
                assert b"/headers/" not in path.read_bytes()
                symbols[name] = subprocess.check_output(["nm", "-gj", path])
    return symbols, how


def precompiled(cache, line):
    """How many PCHs hold this line."""
    made = cache.glob("*/headers/*/*.gch")
    return sum(line in path.with_suffix("").read_text() for path in made)


SHARING = {
    "standard": f"#include <vector>\n#include <math.h>\n{TORCH}#include <map>\n",
    "runtime": f"#include <cuda_runtime.h>\n{TORCH}",
    "own_header": '#include "own.h"\n',
    "macro": f"#define EXTRA 1\n#undef UNSEEN\n{TORCH}",
    "default": f"#ifndef EXTRA\n#define EXTRA 2\n#endif\n{TORCH}",
    "order": "#include <torch/script.h>\n#include <torch/torch.h>\n#include <ATen/ATen.h>\n",
    "condition": f"#if defined(_WIN32)\n#include <windows.h>\n#else\n{TORCH}int code;\n#endif\n",
}
APART = {
    "seen_macro": f"#define WIDE\n{TORCH}",
    "late_macro": f"{TORCH}#define WIDE\n#include <map>\n",
    "seen_in_branch": f"#if 1\n#define WIDE\n#endif\n{TORCH}",
    "like_a_guard": f'#include "wide.h"\n{TORCH}',
    "other_header": f"#include <c10/widen.h>\n{TORCH}",
    "python_first": f"#include <Python.h>\n{TORCH}",
    "asks_torch": f"#define ASK FROM_TORCH\n#if ASK\n#define EXTRA 3\n#endif\n{TORCH}",
    "asks_own": f"#ifdef LATER\n#define EXTRA 4\n#endif\n#define LATER\n{TORCH}",
    "code_in_branch": f"#ifndef NEVER\nint code;\n#define WIDE\n#endif\n{TORCH}",
    # Each of these fails in a plain compile.
    "bad_lacks_vector": f"{TORCH}std::vector<int> v;",
    "bad_lacks_all": "#include <ATen/ATen.h>\nint x = in_all;",
    "bad_not_taken": f"#include <ATen/ATen.h>\n#ifdef NEVER\n{TORCH}#endif\nint x = in_all;",
    "bad_order": f"#include <c10/needs_torch.h>\n{TORCH}",
    "bad_guard": '#define OWN_H\n#include "own.h"\n',
}
OWN_HEADERS = {
    "csrc/own.h": f"#ifndef OWN_H\n#define OWN_H\n{TORCH}int f();\n#endif\n",
    "csrc/wide.h": "#ifndef WIDE\n#define WIDE\n#endif\n",
}


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("compiler", ["cxx", "clang", "hipcc"])
def test_preambles_share_a_pch_only_where_that_changes_nothing(project, cache, compiler):
    texts, suffix, passes = SHARING | APART, ".cpp", 1
    if compiler == "hipcc":
        # The rules are those of clang alone, and each HIP file takes seconds.
        names = ("runtime", "macro", "order", "seen_macro", "bad_order")
        texts, suffix, passes = {name: texts[name] for name in names}, ".cu", 2
    else:
        project.configure(f'host-compiler = "{compiler}"').write({"csrc/empty.cu": "int kept;"})
    project.write({f"csrc/{name}{suffix}": text + SHOW for name, text in texts.items()})
    sharing = [name for name in SHARING if name in texts]
    chosen = ",".join(name + suffix for name in sharing)
    _, how = outcomes(project.write(OWN_HEADERS), "--jobs=1", "--only", chosen)
    assert [name for name in sharing if "host pass" not in how[name]] == []
    assert precompiled(cache, "#include <torch/all.h>") == passes

    symbols, _ = outcomes(project)
    assert {name for name in symbols if not symbols[name]} == {n for n in texts if "bad" in n}
    assert symbols == outcomes(project, "--no-pch")[0]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("suffix", [".cpp"])
@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_only_the_flags_that_torch_sees_make_another_pch(
    small, project, cache, include, compiler, tmp_path
):
    def build(*flags, is_plain=False):
        project.configure(f'cxx-flags = {json.dumps(flags)}\nhost-compiler = "{compiler}"')
        assert ("plain" in timings(small(TORCH + SHOW, "--only=*.cpp"))) == is_plain
        (path,) = project.root.glob("build/kernelwright/*/obj/a-*.o")
        shown = re.search(r"show<(\d+)>", subprocess.check_output(["nm", "-C", path], text=True))
        made = cache.glob("*/headers/*/*.gch")
        bases = sum(p.with_suffix("").read_text().startswith("#include <ATen/") for p in made)
        return int(shown[1]), bases

    if compiler == "clang":
        project.write({"csrc/device.cu": "int kept;"})
    write_files(tmp_path, {"other/unrelated.h": "", "shadow/helper.h": "#define WIDE\n"})
    assert build("-O3") == (4, 1)
    assert build("-O1", "-O3", "-D", "EXTRA=1", "-UUNSEEN", f"-I{tmp_path}/other") == (5, 1)
    assert build("-O3", "-DWIDE") == (8, 2)
    assert build("-O3", "-DWIDE", "-UWIDE", f"-I{include}")[0] == 4
    assert build("-O3", f"-I{tmp_path}/shadow", is_plain=True)[0] == 8


@pytest.mark.slow
def test_a_lone_file_gets_a_pch_once_going_without_has_cost_as_much(project, cache, suffix):
    def edit(number):
        project.write({f"csrc/a{suffix}": f"{USE}// {number}"})
        return "precompiling" in timings(project.run("build.each", "--verbose", "--jobs=1"))

    without = 1 if suffix == ".cu" else 3
    assert [edit(n) for n in range(without + 2)] == [*[False] * without, True, False]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("host", HOST_COMPILERS)
def test_fetch_precompiles_on_request_and_a_first_build_then_makes_no_large_pch(
    project, cache, ccache, host
):
    project.env["KERNELWRIGHT_HOST_COMPILER"] = host
    run = project.run("toolchain.fetch", "--precompile")
    assert list(run.statuses.values()) == ["pass"] * 4, run
    made = precompiled(cache, "#include <torch/all.h>")
    project.write({"csrc/a.cu": "#include <ATen/ATen.h>\n", "csrc/b.cpp": USE})
    project.configure('cxx-flags = ["-O2", "-DNDEBUG"]\ndevice-flags = ["-O3"]')
    assert "plain" not in timings(project.run("build.each", "--verbose"))
    assert precompiled(cache, "#include <torch/all.h>") == made == 4


def test_clang_compiles_host_files_only_when_chosen_and_the_build_says_so(project, cache):
    which = "#ifdef __clang__\nint by_clang;\n#endif\n"
    project.write({"csrc/a.cu": "", "csrc/b.cpp": TORCH + which})
    assert b"by_clang" not in outcomes(project)[0]["b"]
    project.configure('host-compiler = "clang"\ncxx-flags = ["-fno-gnu-unique"]')
    symbols, how = outcomes(project.write({"csrc/c.cpp": TORCH}))
    assert b"by_clang" in symbols["b"]
    assert "host pass" in how["b"]
    run = project.run("build.each")
    assert "torch's own build would use" in run.check("build.each:rocm:host-compiler")["summary"]
    project.configure('host-compiler = "clang"\ncxx-flags = ["-fopenmp"]')
    assert b"by_clang" not in outcomes(project)[0]["b"]
    run = project.run("build.each", KERNELWRIGHT_HOST_COMPILER="clnag")
    assert (run.code, "Did you mean 'clang'?" in run.output) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [pytest.param(".cu", marks=pytest.mark.slow), ".cpp"])
def test_pchs_are_shared_and_remade_when_stale_or_corrupt(small, project, cache, include, tmp_path):
    targets = "--arch=gfx90a;gfx942"
    assert "precompiling" in timings(small(USE, targets))
    shared = timings(small(USE, targets, within=Project(tmp_path / "other", project.env)))
    assert "precompiling" not in shared
    assert "plain" not in shared

    for path in cache.glob("*/headers/*/*.gch"):
        before = path.stat()
        path.write_bytes(bytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    # The first build to meet them falls back to a plain compile, and the next makes them again.
    edits = (timings(small(f"{USE}// {number}")) for number in range(2))
    assert "precompiling" in "".join(edits)

    write_files(include, {"helper.h": "constexpr int helper = 22;\n"})
    assert small(USE + "static_assert(helper == 1);").code == 1
    assert "plain" not in timings(small(USE + "static_assert(helper == 22);"))

    shadow = {"csrc/helper.h": "#pragma once\nconstexpr int helper = 3;\n"}
    assert small(USE + '#include "helper.h"\nstatic_assert(helper == 3);', more=shadow).code == 0


@pytest.mark.parametrize("suffix", [".cpp"])
def test_the_caches_are_bounded_shown_and_emptied(small, project, cache):
    def headers_size():
        return project.run("toolchain.list").check("toolchain.list:cache")["data"]["headers"]

    small(USE)
    assert headers_size() > 0
    write_files(cache, {"builds/mine.txt": ""})
    assert project.run("build.clean", "--cache").code == 0
    assert headers_size() == 0
    assert (cache / "builds/mine.txt").exists()
    project.env["KERNELWRIGHT_CACHE_SIZE"] = "0.000001"
    assert "precompiling" in timings(small(USE + "// edited"))
    assert headers_size() == 0
    # Facts are tiny, and take seconds to find out again.
    assert list(cache.glob("*/facts/torch-*"))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".cpp"])
def test_slow_precompiling_never_turns_a_pass_into_a_timeout(small, project, tmp_path):
    tries = tmp_path / "tries"
    hang = f'case "$*" in *c++-header*) echo >>{tries}; sleep 999;; esac; exec c++ "$@"'
    project.env["CXX"] = str(script(tmp_path / "c++", hang))
    project.run("env.gpus")
    # Each file tries once. In the second build none does.
    for text in (USE, USE + "// edited"):
        assert timings(small(text, "--timeout=3")).count("plain compile") == 4
        assert len(tries.read_text()) == 4
