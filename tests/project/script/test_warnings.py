"""Where the project's own build would not be the one that is checked, a warning says why."""

import pytest

from support.files import script
from support.project import without_root

SETUP = """\
import os, shutil, subprocess, torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, CUDAExtension
flags, wanted = [], True
{line}
setup(ext_modules=[CUDAExtension("demo", ["csrc/a.cu"], extra_compile_args=flags)] if wanted else [])
"""


@pytest.mark.slow_after(2)
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("wanted = CUDA_HOME", "no-kernels", "CUDA_HOME"),
        ("subprocess.check_output([CUDA_HOME + '/bin/nvcc', '-V'])", "script-failed", "ROCM_HOME"),
        ("subprocess.check_output('nvcc --version', shell=True)", "script-failed", "no nvcc"),
        ("wanted = torch.cuda.is_available()", "no-kernels", "is_available"),
        ("flags = ['--offload-arch=native']", "own-target", "native"),
        ("flags = ['--offload-arch=gfx90a']", "own-target", "gfx90a"),
    ],
)
def test_a_script_whose_own_build_differs_is_warned_of_at_its_line(
    project, tmp_path, monkeypatch, line, code, words
):
    script(tmp_path / "bin/nvcc", "echo release 12.8")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    project.write({"setup.py": SETUP.format(line=line), "csrc/a.cu": ""})
    run = project.run("build.sources", "--backend=rocm", _KERNELWRIGHT_SYSTEM_ROOT=tmp_path)
    assert (run.code, run.places) == (0, [(code, "setup.py", 5)])
    assert words in run.findings[0]["cause"] + run.findings[0]["fix"]
    assert run.check("build.sources:demo")["data"]["sources"] == ["csrc/a.cu"]


@pytest.mark.heavy
def test_a_script_that_works_without_a_gpu_and_takes_torchs_variable_gets_no_warning(project):
    line = (
        "wanted = torch.cuda.is_available() or torch.version.hip\n"
        "flags = ['--offload-arch=' + os.getenv('PYTORCH_ROCM_ARCH', 'gfx942')]"
    )
    project.write({"setup.py": SETUP.format(line=line), "csrc/a.cu": ""})
    assert project.run("build.sources", "--backend=rocm", "--strict").code == 0


@pytest.mark.heavy
def test_what_was_ignored_for_bare_folders_is_named(project):
    setup = SETUP.format(line="wanted = os.environ.get('DEMO_BUILD')")
    lists = "project(demo NONE)"
    project.write({"setup.py": setup, "build.py": "", "CMakeLists.txt": lists, "csrc/a.cpp": ""})
    run = project.run("build.sources", "--backend=cpu")
    assert run.places == [
        ("passed-over", n, None) for n in ("setup.py", "build.py", "CMakeLists.txt")
    ]
    assert run.findings[0]["cause"].endswith("the variables DEMO_BUILD.")
    assert project.configure('sources = ["csrc"]').run("build.sources").findings == []


@pytest.mark.heavy
@pytest.mark.parametrize("setting", ["", 'sources = ["csrc"]', 'sources = ["csrc/*", "csrc/*/*"]'])
def test_a_source_that_is_left_out_is_named(project, setting):
    project.write(dict.fromkeys(["csrc/a.cpp", "csrc/B.CPP", "csrc/c.c++", "csrc/shut/d.cpp"], ""))
    (project.root / "csrc/shut").chmod(0)
    run = project.configure(setting).run("build.sources", program=without_root())
    (project.root / "csrc/shut").chmod(0o755)
    assert run.places[:3] == [
        ("passed-over", f"csrc/{n}", None) for n in ("B.CPP", "c.c++", "shut")
    ]
    assert run.check("build.sources:demo")["data"]["sources"] == ["csrc/a.cpp"]


def test_an_unreadable_script_is_an_error(project):
    project.write({"setup.py": SETUP, "csrc/a.cpp": ""})
    (project.root / "setup.py").chmod(0)
    run = project.run("build.sources", program=without_root())
    assert (run.code, run.codes) == (1, ["file-system"])
    assert "setup.py cannot be used: Permission denied" in run.output


@pytest.mark.compiles
def test_flags_in_a_variable_are_not_dropped_in_silence(project):
    run = project.write({"csrc/a.cpp": ""}).run("build.each", CXXFLAGS="-DWIDE")
    assert (run.code, run.codes) == (0, ["ignored-variable"])
    assert "CXXFLAGS" in run.output
