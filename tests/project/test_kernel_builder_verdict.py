"""A build.toml project builds only if kernel-builder would build it."""

import json
from types import SimpleNamespace

import pytest
import torch

from kernelwright.base.errors import Failure, UsageError
from kernelwright.builder.target import Target
from kernelwright.building.kernel_limits import within_limits
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.context.settings import Settings
from kernelwright.knowledge.backends import CUDA, ROCM
from support.sources import kernel


def build_toml(backend, binding="", general="", **kernels):
    tables = (f'[kernel.{name}]\nbackend = "{backend}"\n{keys}' for name, keys in kernels.items())
    head = f'[general]\nname = "op"\nbackends = ["{backend}"]\n{general}\n[torch]\n{binding}'
    return {"build.toml": "\n".join([head, *tables, ""])}


def read(project, backend):
    return read_project(Context(Settings(project.root)), backend)


@pytest.mark.compiles
def test_a_compiler_sees_only_the_listed_files_and_the_named_folders(project):
    sources = {
        "ops/plain.cpp": '#include "plain.h"',
        "ops/macro.cpp": "#define TEXT(x) #x\n#include TEXT(inner/macro.h)",
        "ops/search.cpp": '#include "binding.h"',
        "ops/generated.cpp": '#include "registration.h"',
        # An unlisted file neither shadows a listed one, nor counts where it is not needed.
        "ops/fine.cpp": '#include "common.h"\n#include <library.h>\n#if 0\n#include "plain.h"\n#endif',
    }
    headers = dict.fromkeys(("ops/plain.h", "ops/inner/macro.h", "torch-ext/binding.h"), "")
    others = {"ops/common.h": "#error", "csrc/common.h": "", "checkout/library.h": ""}
    project.write(sources | headers | others).configure('include = ["checkout"]')

    def build(listed, include):
        keys = f"src = {json.dumps([*sources, 'csrc/common.h', *listed])}\ninclude = {include}"
        return project.write(build_toml("cpu", one=keys)).run("build.each", "--backend=cpu")

    run = build(["torch-ext/binding.h"], [])
    found = {each["file"]: each["cause"] + each["fix"] for each in run.findings}
    assert (set(run.codes), sorted(found)) == ({"missing-header"}, sorted(list(sources)[:4]))
    assert "No `src` lists ops/plain.h" in found["ops/plain.cpp"]
    assert "No `src` lists ops/inner/macro.h" in found["ops/macro.cpp"]
    for name in ("ops/search.cpp", "ops/generated.cpp"):
        assert 'Add "torch-ext" to `include` in the table of build.toml' in found[name]
    assert build(headers, ["torch-ext"]).code == 0
    run = build(list(headers)[1:], ["torch-ext"])
    assert {each["file"] for each in run.findings} == {"ops/plain.cpp"}


def test_only_cu_files_and_the_headers_beside_them_are_hipified(project, rocm):
    cuda = "#include <cuda_runtime_api.h>\n"
    files = {
        "ops/fine.cu": '#include "../inc/near.h"',
        "ops/far.cu": '#include "far.h"',
        **dict.fromkeys(("ops/host.cpp", "inc/near.h", "inc/far.h"), cuda),
    }
    keys = f'src = {json.dumps(list(files))}\ninclude = ["inc"]'
    run = project.write(files | build_toml("rocm", one=keys)).run("build.each", "--backend=rocm")
    assert sorted(run.places) == [
        ("hipify-miss", "inc/far.h", 1),
        ("hipify-miss", "ops/host.cpp", 1),
    ]


def test_port_fix_lists_its_header(project, rocm):
    source = "__global__ void k(int* x) { if (*x) __trap(); }\n"
    before = build_toml("rocm", one='# "ops/a.cu" is all.\nsrc = [\n  "ops/a.cu",\n]')
    project.write(before | {"ops/a.cu": source})
    assert project.run("port.fix", "--apply").findings == []
    listed = before["build.toml"].replace('  "ops', '  "ops/rocm_compat.h",\n  "ops')
    assert (project.root / "build.toml").read_text() == listed
    assert project.run("build.each", "--backend=rocm").code == 0
    run = project.write(before).run("port.scan")
    assert (run.code, run.places) == (1, [("missing-header", "build.toml", None)])


def test_each_kernel_is_compiled_for_its_own_targets(project, rocm):
    only = "#if __HIP_DEVICE_COMPILE__ && !__gfx950__\n#error\n#endif\n"
    files = build_toml(
        "rocm",
        old='src = ["old.cu"]\nrocm-archs = ["gfx942"]',
        new='src = ["new.cu"]\nrocm-archs = ["gfx940", "gfx950"]',
    )
    project.write(files | {"old.cu": kernel("old"), "new.cu": only + kernel("fresh")})
    run = project.run("build.full", "--backend=rocm")
    assert (run.code, run.report["artifacts"][0]["archs"]) == (0, ["gfx942", "gfx950"]), run
    assert "[kernel.new] has no code for gfx942" in run.output
    run = project.run("build.each", "--arch=gfx90a")
    assert (run.code, run.codes) == (1, ["arch-missing"])


def limited(project, files, archs=("sm_80",), cuda=(12, 8)):
    """For CUDA toolkits that need not be installed."""
    (extension,) = read(project.write(files), CUDA).extensions
    toolkit = SimpleNamespace(backend=CUDA, release=cuda)
    target = Target(toolkit, toolkit, archs, SimpleNamespace(release=(2, 10)))
    return within_limits(extension, target)


@pytest.mark.parametrize(
    ("listed", "wanted", "built"),
    [
        (["7.5", "8.0", "8.9"], "sm_86", ("sm_80",)),
        (["9.0", "9.0a"], "sm_90", ("sm_90a",)),
        (["8.0+PTX", "10.0a"], "sm_103", ("compute_80", "sm_80")),
        (["10.0f"], "sm_103", ("sm_100f",)),
    ],
)
def test_a_kernel_gets_the_nearest_capability_that_runs_on_the_gpu(project, listed, wanted, built):
    files = build_toml("cuda", one=f'src = ["a.cu"]\ncuda-capabilities = {listed}')
    extension, target, _ = limited(project, files, (wanted,))
    assert (extension.sources[0].archs, target.archs) == (built, built)
    with pytest.raises(Failure, match="no kernel for sm_70"):
        limited(project, files, ("sm_70",))


def test_a_kernel_for_a_newer_cuda_is_left_out(project):
    files = build_toml("cuda", one='src = ["a.cu"]', two='src = ["b.cu"]\ncuda-minver = "12.9"')
    counts = [len(limited(project, files, cuda=each)[0].sources) for each in ((12, 8), (12, 9))]
    assert counts == [1, 2]


@pytest.mark.parametrize(
    ("table", "line", "allowed", "refused"),
    [
        ("binding", "minver", "2.10", "2.11"),
        ("binding", "maxver", "2.10", "2.9"),
        ("binding", "stable-abi", "2.9", "2.11"),
        ("general", "cuda.minver", "12", "13"),
        ("general", "cuda.maxver", "12.8", "12.6"),
        ("general", "cuda-minver", "12.8", "12.9"),
    ],
)
def test_versions_are_bounded(project, table, line, allowed, refused):
    def files(version):
        return build_toml("cuda", one='src = ["a.cu"]', **{table: f"{line} = {version!r}"})

    assert limited(project, files(allowed))[0].sources
    with pytest.raises(Failure, match=f"{line} is {refused}"):
        limited(project, files(refused))
    with pytest.raises(UsageError, match="must be a version"):
        limited(project, files(12))


@pytest.mark.compiles
def test_a_build_fails_with_a_torch_that_is_too_old(project):
    files = build_toml("cpu", 'minver = "99.0"', one='src = ["a.cpp"]')
    run = project.write(files | {"a.cpp": ""}).run("build.full")
    assert (run.code, run.codes) == (1, ["unsupported"])
    assert f"torch {torch.__version__.rpartition('.')[0]}" in run.output


def test_what_stops_kernel_builder_before_any_compile_is_a_fault(project):
    project.write(build_toml("rocm", one='src = ["a.cu", "gone.h"]\nrocm-archs = ["gfx940"]'))
    assert [each.code for each in read(project, ROCM).errors] == ["missing-source", "arch-unknown"]


def test_kernels_for_cuda_alone_are_tried_for_rocm_with_a_warning(project):
    (warning,) = read(project.write(build_toml("cuda", one='src = ["a.cu"]')), ROCM).warnings
    assert "kernel-builder would make none" in warning.cause
