"""Precompiled headers must never change a verdict or the code."""

import os

import pytest

from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects
from support import Project, script, torch_posing_as, write_files

pytestmark = pytest.mark.no_ccache

REAL = """\
#include <torch/extension.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime.h>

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
# Takes the place of torch's header where a test is about the store, and a minute would be too long.
SMALL = """\
#pragma once
#include <helper.h>
#ifdef WIDE
constexpr int width = 8;
#else
constexpr int width = 4;
#endif
"""
USE = "#include <torch/extension.h>\nstatic_assert(width == 4);\n"


def instructions(library):
    with elf.opened(library) as file:
        images = code_objects(elf.section_bytes(file, ".hip_fatbin"))
        return [
            (arch, elf.parse(image).get_section_by_name(".text").data()) for arch, image in images
        ]


def accounts(run):
    assert run.code == 0, run
    return "\n".join(detail for check in run.report["checks"] for detail in check["details"])


def test_gpu_instructions_and_exported_symbols_equal_a_plain_builds(project, rocm):
    def build(*words):
        run = project.run("build.full", "--backend=rocm", "--verbose", *words)
        return accounts(run), instructions(run.library), set(elf.read_library(run.library).defined)

    opening = REAL.partition("\n\n")[0]
    project.write({"csrc/a.cu": REAL, "csrc/b.cu": opening})
    assert "plain compile" not in build()[0]
    # The second file was there to make precompiling pay. Alone, the first has a core to spare.
    (project.root / "csrc/b.cu").unlink()
    project.write({"csrc/a.cu": REAL + "// edited"})
    how, code, symbols = build()
    assert "host pass" in how
    assert "plain compile" not in how
    plain_how, plain_code, plain_symbols = build("--no-pch")
    assert "plain compile" in plain_how
    assert code[0][1]
    assert code == plain_code
    assert symbols == plain_symbols


@pytest.fixture(params=[".cu", ".cpp"])
def small(request, project, tmp_path, rocm):
    """Builds two files of one text, so that their header is worth precompiling."""
    env = torch_posing_as(tmp_path / "site", git_version="small")
    include = tmp_path / "site/torch/include"
    include.unlink()
    write_files(include, {"torch/extension.h": SMALL, "helper.h": "constexpr int helper = 1;\n"})
    project.env = {**env, "KERNELWRIGHT_CACHE_DIR": str(tmp_path / "cache"), "ROCM_PATH": str(rocm)}

    def build(text, *words, within=project, more=None):
        within.write({f"csrc/{name}{request.param}": text for name in "ab"} | (more or {}))
        return within.run("build.each", "--jobs=1", "--verbose", *words)

    return build


def test_a_files_own_opening_decides_what_is_precompiled(small):
    assert "precompiling" in accounts(small("#include <vector>\n" + USE + "std::vector<int> v;"))
    assert small(USE + "std::vector<int> v;").code == 1
    assert "plain" not in accounts(small("#define WIDE\n" + USE.replace("4", "8")))
    assert small(USE.replace("\n", "\n#define WIDE\n", 1)).code == 0
    assert small("#if 1\n#define WIDE\n#endif\n" + USE.replace("4", "8")).code == 0
    own = {
        "csrc/own.h": "#ifndef OWN_H\n#define OWN_H\n#include <torch/extension.h>\nint f();\n#endif\n"
    }
    assert "plain" not in accounts(small('#include "own.h"\nint x = width + f();', more=own))


def test_a_macro_that_looks_like_an_include_guard_still_takes_effect(small):
    own = {"csrc/wide.h": "#ifndef WIDE\n#define WIDE\n#endif\n"}
    read = "#include <torch/extension.h>\nchar bytes[width];\n"
    # Were the wrong width an error, the plain compile that follows would hide it.
    assert "plain compile" in accounts(small('#include "wide.h"\n' + read, more=own))
    own = {"csrc/own.h": "#ifndef OWN_H\n#define OWN_H\n#include <vector>\n#endif\n"}
    assert small(f'#define OWN_H\n#include "own.h"\n{USE}std::vector<int> v;', more=own).code == 1


def test_headers_are_shared_and_remade_when_stale_or_corrupt(small, project, tmp_path):
    targets = "--arch=gfx90a;gfx942"
    assert "precompiling" in accounts(small(USE, targets))
    shared = accounts(small(USE, targets, within=Project(tmp_path / "other", project.env)))
    assert "precompiling" not in shared
    assert "plain" not in shared

    for path in (tmp_path / "cache").glob("*/headers/*/*.gch"):
        before = path.stat()
        path.write_bytes(bytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "precompiling" in accounts(small(USE + "// edited", targets))

    write_files(tmp_path / "site/torch/include", {"helper.h": "constexpr int helper = 22;\n"})
    assert small(USE + "static_assert(helper == 1);", targets).code == 1
    assert "plain" not in accounts(small(USE + "static_assert(helper == 22);", targets))

    shadow = {"csrc/helper.h": "#pragma once\nconstexpr int helper = 3;\n"}
    assert (
        small(USE + '#include "helper.h"\nstatic_assert(helper == 3);', targets, more=shadow).code
        == 0
    )


@pytest.mark.parametrize("small", [".cpp"], indirect=True)
def test_the_caches_are_bounded_shown_and_emptied(small, project, tmp_path):
    def headers_size():
        return project.run("toolchain.list").check("toolchain.list:cache")["data"]["headers"]

    small(USE)
    assert headers_size() > 0
    write_files(tmp_path, {"cache/builds/mine.txt": ""})
    assert project.run("build.clean", "--cache").code == 0
    assert headers_size() == 0
    assert (tmp_path / "cache/builds/mine.txt").exists()
    project.env["KERNELWRIGHT_CACHE_SIZE"] = "0.000001"
    assert "precompiling" in accounts(small(USE + "// edited"))
    assert headers_size() == 0
    # Facts are tiny, and take seconds to find out again.
    assert list((tmp_path / "cache").glob("*/facts/torch-*"))


@pytest.mark.parametrize("small", [".cpp"], indirect=True)
def test_slow_precompiling_never_turns_a_pass_into_a_timeout(small, project, tmp_path):
    slow = script(tmp_path / "c++", 'case "$*" in *c++-header*) sleep 999;; esac; exec c++ "$@"')
    project.env["CXX"] = str(slow)
    project.run("env.gpus")
    assert small(USE, "--timeout=3").code == 0
