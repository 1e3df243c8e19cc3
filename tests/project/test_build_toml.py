import json
import subprocess
import sys

import pytest
from kernels._rust import Build

from kernelwright.base.errors import UsageError
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.context.settings import Settings
from kernelwright.knowledge.backends import BACKENDS, CPU, CUDA, ROCM
from support.sources import kernel

GENERAL = {
    2: 'name = "my_op"\nuniversal = false',
    3: 'name = "my-op"\nbackends = ["cuda", "cpu", "metal"]',
    4: 'name = "my-op"\nversion = 3\nlicense = "MIT"\nbackends = ["cuda", "cpu", "metal"]',
    5: 'name = "my-op"\nversion = 3\nlicense = "MIT"\nedition = 5\nbackends = ["cuda", "cpu", "metal"]',
}
REST = """
[torch]
src = ["torch-ext/binding.cpp", "torch-ext/binding.h"]
[kernel.gpu]
backend = "cuda"
depends = ["torch"]
cuda-flags = ["--threads", "4", "--use_fast_math", "-DWIDTH=2"]
src = ["gpu/op.cu"]
[kernel.host]
backend = "cpu"
depends = ["torch"]
src = ["cpu/op.cpp"]
[kernel.apple]
backend = "metal"
depends = ["torch"]
src = ["metal/op.mm"]
"""
BINDING = """\
#include <torch/library.h>
#ifdef TORCH_API_INCLUDE_EXTENSION_H
#error with this, torch/torch.h includes pybind11, which the limited API breaks
#endif
#include "registration.h"
int64_t twice(int64_t x);
TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, ops) { ops.def("twice", twice); }
REGISTER_EXTENSION(TORCH_EXTENSION_NAME)
"""
EDITION_6 = (
    f"[general]\n{GENERAL[5]}{REST}".replace("edition = 5", "edition = 6").replace(
        'backend = "', 'language = "cpp-'
    )
    + '[kernel.amd]\nlanguage = "cpp-rocm"\ndepends = ["torch"]\nsrc = ["gpu/amd.hip"]\n'
    + 'hip-flags = ["-DWIDTH=4"]\nrocm-archs = ["gfx950"]\n'
).replace('"metal"]', '"metal", "rocm"]')
FILES = {
    "build.toml": f"[general]\n{GENERAL[5]}{REST}",
    "torch-ext/binding.cpp": BINDING,
    "torch-ext/binding.h": "",
    "torch-ext/my_op/__init__.py": "from ._ops import ops\n",
    "cpu/op.cpp": "#include <cstdint>\nint64_t twice(int64_t x) { return 2 * x; }\n",
    # Half operators work under kernel-builder, which leaves out torch's defines.
    "gpu/op.cu": f"#include <cuda_fp16.h>\n{kernel('k')}long twice(long x) {{ return WIDTH * x; }}\n"
    "__global__ void sum(__half* x) { x[0] = x[1] + x[2]; }\n",
}


def read(project, backend, text):
    return read_project(
        Context(Settings(project.write({"build.toml": text}).root)), BACKENDS[backend]
    )


@pytest.mark.parametrize("edition", GENERAL)
def test_each_edition_is_read_with_a_bom_crlf_and_latin_1(project, edition):
    text = f"# café\n[general]\n{GENERAL[edition]}{REST}".replace("\n", "\r\n")
    found = read(project, "cuda", b"\xef\xbb\xbf" + text.encode("latin-1"))
    (extension,) = found.extensions
    assert found.backends == (CUDA, CPU)
    assert [extension.label(s.path) for s in extension.sources] == [
        "gpu/op.cu",
        "torch-ext/binding.cpp",
    ]
    assert {"-DCUDA_KERNEL", "--use_fast_math"} <= set(extension.sources[0].flags)


@pytest.mark.parametrize("backend", BACKENDS)
def test_edition_6_describes_what_edition_5_does(project, backend):
    older = EDITION_6.replace('language = "cpp-', 'backend = "').replace("tion = 6", "tion = 5")
    expected, found = read(project, backend, older), read(project, backend, EDITION_6)
    assert found == expected
    assert (found.backends, found.warnings) == ((ROCM, CUDA, CPU), ())
    assert len(found.extensions[0].sources) == 2
    # The sample is one that kernel-builder's own parser accepts.
    assert len(Build.open(project.root).general.backends) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("edition = 6", "edition = 7", "is of edition 7"),
        ("edition = 6", "", "`language` with `edition = 6`"),
        ('language = "cpp-cuda"', 'backend = "cuda"', r'gpu\] has no language.*"cpp-cuda"'),
        ('"cpp-rocm"', '"cpp_rocm"', "kernel.amd.language .* Did you mean 'cpp-rocm'"),
        ('"cpp-rocm"', "6", "kernel.amd.language must be a string"),
        ('"cpp-cpu"', '"rust-cpu"', "is in Rust"),
        ("edition = 6", 'edition = 6\nbuild-layout = "tar"', "Choose from: files, zip"),
        ("edition = 6", 'edition = 6\nkernel-depends = [{repo-id = "a/b"}]', "or a revision"),
    ],
)
def test_an_edition_6_that_kernel_builder_rejects_is_an_error(project, old, new, message):
    with pytest.raises(UsageError, match=message):
        read(project, "rocm", EDITION_6.replace(old, new))
    with pytest.raises(ValueError, match="Cannot parse"):
        Build.open(project.root)


def test_a_key_that_edition_6_does_not_allow_is_ignored_with_a_warning(project):
    text = EDITION_6.replace("hip-flags", "cuda-flags").replace("license", "licence")
    found = read(project, "rocm", text)
    assert [(w.cause.split(",")[0], w.fix) for w in found.warnings] == [
        ("[general] has the key 'licence'", "Did you mean 'license'?"),
        ("[kernel.amd] has the key 'cuda-flags'", "Did you mean 'cxx-flags'?"),
    ]
    assert "-DWIDTH=4" not in found.extensions[0].sources[0].flags


def test_the_stable_abi_shim_is_asked_for_until_an_include_folder_has_it(project):
    text = EDITION_6.replace('["torch"]', '["torch", "torch-stable-abi-shim"]')
    (warning,) = read(project, "rocm", text).warnings
    assert "depends on torch-stable-abi-shim" in warning.cause
    project.write({"shim/torch_stable_abi_shim/ops.h": ""}).configure('include = ["shim"]')
    assert "torch-stable-abi-shim" not in project.run("build.sources", "--backend=cpu").output


def test_targets_that_the_builder_drops_are_dropped_and_the_stable_abi_is_named(project):
    rocm = '[kernel.amd]\nbackend = "rocm"\nsrc = ["a.cu"]\nrocm-archs = ["gfx940", "gfx950"]\n'
    text = f'[general]\n{GENERAL[5]}{REST}{rocm}[torch.stable-abi]\nrocm = "2.10"\n'
    (extension,) = read(project, "rocm", text).extensions
    assert extension.archs == ("gfx950",)
    assert "-DTORCH_TARGET_VERSION=0x020a000000000000" in extension.sources[0].flags


def test_an_absent_cutlass_is_named_with_its_setting(project):
    text = f"[general]\n{GENERAL[5]}{REST}".replace('["torch"]', '["torch", "cutlass_3_8"]', 1)
    (warning,) = read(project, "cuda", text).warnings
    assert "cutlass_3_8" in warning.cause
    assert "`include`" in warning.fix


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[general]\nname = "a"\n[torch]\n[kernel.k]\nlanguage = "cuda"', "editions 2 to 5"),
        ('[general]\nname = "a"\n[torch-noarch]', "no torch extension"),
        ('[general]\nname = "a"\n[torch]\nsrc = "a.cpp"', "must be a list"),
        ("", "no name"),
    ],
)
def test_what_cannot_be_read_is_named(project, text, message):
    with pytest.raises(UsageError, match=message):
        read(project, "rocm", text)


@pytest.mark.slow
def test_a_cuda_only_kernel_cross_builds_but_only_its_cpu_build_is_packaged(project, rocm):
    run = project.write(FILES).run("build.full", "--backend=rocm")
    assert run.report["artifacts"][0]["archs"] == ["gfx942"], run
    assert project.run("build.package", "--backend=rocm").codes == ["unsupported", "wrong-torch"]
    assert not list(project.root.glob("build/torch*"))

    assert project.run("build.package", "--backend=cpu").code == 0
    (variant,) = project.root.glob("build/torch*-cxx11-cpu-x86_64-linux")
    assert json.loads((variant / "metadata.json").read_text())["license"] == "MIT"
    load = "kernels.get_local_kernel(pathlib.Path(), backend='cpu')"
    use = f"import kernels, pathlib; print({load}.ops.twice(21))"
    assert subprocess.check_output([sys.executable, "-c", use], cwd=project.root) == b"42\n"
    assert not (project.root / "torch-ext/registration.h").exists()
    project.run("build.clean")
    assert not (project.root / "build").exists()


def test_a_project_for_the_cpu_alone_has_its_sources(project):
    tables = '[general]\nname = "c"\n[torch]\n[kernel.c]\nbackend = "cpu"\nsrc = ["c.cpp"]\n'
    assert project.write({"build.toml": tables, "c.cpp": ""}).run("build.sources").code == 0
