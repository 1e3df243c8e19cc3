"""rocm_compat.h: where it may be included, whose names it has, and how it is kept up to date."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from kernelwright.port.compat import contents
from kernelwright.port.fix import fix
from kernelwright.port.model import Platform
from kernelwright.port.scan import Subject, scan
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, Source
from support.files import REPOSITORY, write_files
from support.hip_programs import runtime_for

PARTS = Path(contents.__file__).with_name("parts")
# A source and its header, as the port.fix of the first release left them.
FIRST_FORMAT = {
    p.name: p.read_text() for p in (REPOSITORY / "tests/released/rocm_compat-1").iterdir()
}
SHUFFLE = "__device__ int f(int x) { return __shfl_sync(~0u, x, warpSize - 1); }\n"
MATCH = "__device__ int g(int x) { return __match_any_sync(~0u, x); }\n"
OWN_BLOCK = "#ifdef MY_DEBUG\n#define LOG(x) printf(x)\n#endif\n"


def subject(folder):
    sources = tuple(map(Source, sorted(folder.glob("*.cu"))))
    return Subject(Tree(folder), Platform(), [Extension("demo", folder, sources)])


def port(folder, files):
    """Write these files, fix the folder, and give the codes of what is left."""
    write_files(folder, files)
    ported = subject(folder)
    left = fix(ported).left.all_problems
    for path in (*folder.glob("*.cu"), *(folder / f"rocm_compat{n}.h" for n in ("", 2))):
        if ported.tree.has(path):
            path.write_text(ported.tree.text(path))
    return [problem.finding.code for problem in left]


def header(folder):
    return (folder / "rocm_compat.h").read_text()


def parts_in(folder):
    return re.findall(r"BEGIN port\.fix (\S+)", header(folder))


def every_part():
    names = contents.in_order(path.stem for path in PARTS.glob("*.h"))
    return "".join(map(contents.text_of, names))


def around(includes):
    """The header before and after the vendor's own, and every function that takes a 16-bit type."""
    uses = """
    __global__ void k(__half* h, __half2* p, float* f) {
      *h = warp32_shfl_sync(~0u, __ldcs(h), 0), *p = warp32_shfl_xor_sync(~0u, __ldca(p), 1);
      auto tile = cooperative_groups::warp32_tiled_partition<8>(cooperative_groups::this_thread_block());
      __stcs(f, cooperative_groups::reduce(tile, __ldcs(f), cooperative_groups::plus<float>()));
      *f += cub::warp32_ShuffleIndex<32>(*f, warp32_size - 1, ~0u);
    }"""
    lines = "".join(f"#include <{name}>\n" for name in includes)
    return {"first.cu": every_part() + lines + uses, "last.cu": lines + every_part() + uses}


@pytest.mark.parametrize("toolchain", ["rocm", "rocm64"])
@pytest.mark.slow
def test_hipcc_takes_it_in_any_order_of_includes(request, tmp_path, toolchain):
    found = runtime_for(request.getfixturevalue(toolchain)).toolchain
    names = (f"hip/hip_{name}.h" for name in ("runtime", "fp16", "bf16", "cooperative_groups"))
    write_files(tmp_path, files := around([*names, "hipcub/hipcub.hpp"]))
    command = [found.compiler, "-std=c++17", "-DUSE_ROCM", "-fsyntax-only", "-x", "hip", *files]
    command += ["--offload-arch=gfx942", "--offload-arch=gfx1100"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, **found.env}, check=True, timeout=300)


@pytest.mark.slow
def test_nvcc_takes_it_in_any_order_of_includes(nvcc, tmp_path):
    names = ["cuda_fp16.h", "cuda_bf16.h", "cooperative_groups/reduce.h", "cub/util_ptx.cuh"]
    write_files(tmp_path, files := around(names))
    subprocess.run(
        [nvcc.compiler, "-arch=sm_80", "-ptx", *files], cwd=tmp_path, check=True, timeout=300
    )


def test_a_name_that_the_project_has_is_not_taken(tmp_path):
    own = "constexpr int warp32_size = 7;\n__device__ void warp32_shfl_sync();\n#define width 3\n"
    assert port(tmp_path, {"a.cu": own + SHUFFLE}) == []
    assert "warp32_shfl_sync_2(~0u, x, warp32_size_2 - 1)" in (tmp_path / "a.cu").read_text()
    assert not re.search(r"(?m)^(?!//).*\bwarp32_(size|shfl_sync)\b", header(tmp_path))
    assert '#pragma push_macro("width")\n#undef width' in header(tmp_path)
    # A later run keeps to the names that the first chose.
    assert port(tmp_path, {"b.cu": SHUFFLE}) == []
    assert "warp32_shfl_sync_2(" in (tmp_path / "b.cu").read_text()


def test_a_header_of_the_project_s_own_with_that_name_is_left(tmp_path):
    assert port(tmp_path, {"a.cu": SHUFFLE, "rocm_compat.h": OWN_BLOCK}) == []
    assert header(tmp_path) == OWN_BLOCK
    assert '#include "rocm_compat2.h"' in (tmp_path / "a.cu").read_text()


def test_a_new_part_goes_beside_the_others_and_the_user_s_text_stays(tmp_path):
    port(tmp_path, {"a.cu": SHUFFLE})
    edited = header(tmp_path).replace("// CUDA's votes", "// Our votes") + OWN_BLOCK
    assert port(tmp_path, {"rocm_compat.h": edited, "b.cu": MATCH}) == []
    assert parts_in(tmp_path) == ["warp32", "warp32_size", "warp32_match"]
    assert header(tmp_path).endswith(f"// END port.fix warp32_match\n\n#endif\n{OWN_BLOCK}")
    assert "// Our votes" in header(tmp_path)


def test_a_part_that_was_edited_is_written_again_and_the_edit_is_kept_as_a_comment(tmp_path):
    port(tmp_path, {"a.cu": SHUFFLE})
    edited = header(tmp_path).replace("warp32_size = 32;", "warp32_size = 64;")
    assert port(tmp_path, {"rocm_compat.h": edited}) == ["outdated-port"]
    assert "\nconstexpr int warp32_size = 32;" in header(tmp_path)
    assert "\n// constexpr int warp32_size = 64;" in header(tmp_path)
    assert port(tmp_path, {}) == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(?m)^ +", "\t", text).replace("(unsigned mask,", "( unsigned mask ,"),
    ],
    ids=["as written", "with CRLF", "formatted"],
)
def test_a_header_of_the_first_format_is_corrected(tmp_path, saved):
    own = "#define MY_OWN 1\n"
    files = {**FIRST_FORMAT, "rocm_compat.h": saved(FIRST_FORMAT["rocm_compat.h"] + own)}
    write_files(tmp_path, files)
    warned = [
        p.finding for p in scan(subject(tmp_path)).all_problems if p.finding.code == "outdated-port"
    ]
    assert [finding.file for finding in warned] == ["a.cu", "rocm_compat.h"]
    assert "ALL_LANES_MASK" in warned[0].cause

    # The run that replaces the mask still says that results were wrong.
    assert port(tmp_path, {}) == ["outdated-port"]
    assert (
        "warp32_size / 2; step; step /= 2) v += warp32_shfl_down_sync(0xffffffffu,"
        in (tmp_path / "a.cu").read_text()
    )
    assert sorted(parts_in(tmp_path)) == [
        "cache_hints",
        "trap",
        "warp32",
        "warp32_match",
        "warp32_size",
    ]
    outside = re.sub(r"(?s)// BEGIN port\.fix (\S+) .*?// END port\.fix \1\n", "", header(tmp_path))
    code = [line for line in outside.splitlines() if line and not line.startswith("//")]
    opening = ["#ifndef ROCM_COMPAT_H_", "#define ROCM_COMPAT_H_"]
    runtime = ["#ifdef USE_ROCM", "#include <hip/hip_runtime.h>", "#endif"]
    assert code == [*opening, *runtime, "#endif  // ROCM_COMPAT_H_", own.strip()]
    assert port(tmp_path, {}) == []
