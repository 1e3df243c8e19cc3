"""Real Nox and pip, against a local index that stands in for PyTorch's."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from xml.etree import ElementTree

import pytest
import torch

from kernelwright.base.errors import UsageError
from kernelwright.matrix.arguments import parse
from support.files import write_files
from support.sources import NOXFILE, kernel
from support.stand_ins import amd_machine, publish, stand_in_torch

OWN = ".".join(torch.__version__.split(".")[:2])


@pytest.fixture
def nox(project, tmp_path, rocm):
    """The index has one wheel, for ROCm 7.2. It leads to a stand-in for a ROCm torch."""
    version = f"{OWN}.0+rocm7.2"
    site = stand_in_torch(tmp_path / "site", __version__=version, hip="7.2.53211", cuda=None)[
        "PYTHONPATH"
    ]
    publish(
        tmp_path / "whl/rocm7.2",
        "torch",
        version,
        {"torch.pth": f"{site}\n{sysconfig.get_path('purelib')}\n"},
    )
    publish(tmp_path / "simple", "setuptools", "999", {})
    project.write({"noxfile.py": NOXFILE, "csrc/a.cu": kernel()})
    project.configure(f'matrix.mine = {{ torch = "{OWN}", rocm = "7.2" }}')
    base = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PIP_")},
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": (tmp_path / "simple").as_uri(),
        "KERNELWRIGHT_TORCH_INDEX": (tmp_path / "whl").as_uri() + "/{build}",
    }

    def run(*words, **env):
        command = [sys.executable, "-m", "nox", "-s", "mine", "--", *words]
        result = subprocess.run(
            command, cwd=project.root, env=base | env, capture_output=True, text=True
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result.returncode, result.stdout + result.stderr

    return run


def test_a_venv_prepared_on_a_login_node_serves_an_offline_gpu_node(nox, project, tmp_path):
    code, said = nox("--native", "build.each")
    assert code == 0, said
    table = [line.split() for line in said.splitlines()]
    assert ["torch", f"{OWN}.0+rocm7.2"] in table
    assert ["build", "native"] in table
    reports = project.root / "build/kernelwright/nox-reports"
    ids = [check["id"] for check in json.loads((reports / "mine.json").read_text())["checks"]]
    assert ids.index("env.skew:torch") < ids.index("build.each:csrc/a.cu")
    assert len(ElementTree.parse(reports / "mine.xml").findall(".//testcase")) == len(ids)

    shutil.rmtree(tmp_path / "whl")
    shutil.rmtree(tmp_path / "simple")
    code, said = nox("build.each", **amd_machine(tmp_path, [90010]))
    assert code == 0, said
    assert "reusing" in said
    assert "compiles for gfx90a" in said
    assert "toolchain.fetch" not in said

    project.configure(f'matrix.mine = {{ torch = "{OWN}", rocm = "7.1" }}')
    code, said = nox("build.each", **amd_machine(tmp_path, [90010]))
    assert code == 1
    assert f"torch {OWN} (rocm7.1) is not available" in said


@pytest.mark.parametrize(("gpu", "words"), [(100306, []), (90402, ["--no-native"])])
def test_an_integrated_gpu_or_no_native_gives_a_cross_build(nox, tmp_path, gpu, words):
    site = stand_in_torch(tmp_path / "cpu-site", __version__=f"{OWN}.0+cpu", cuda=None)
    links = f"{site['PYTHONPATH']}\n{sysconfig.get_path('purelib')}\n"
    publish(tmp_path / "whl/cpu", "torch", f"{OWN}.0+cpu", {"torch.pth": links})
    code, said = nox(*words, "build.each", **amd_machine(tmp_path, [gpu]))
    assert code == 0, said
    assert ["build", "cross"] in [line.split() for line in said.splitlines()]


def test_a_session_takes_its_torch_and_target_from_the_gpu_behind_run_with(nox, tmp_path):
    [(name, node)] = amd_machine(tmp_path, [90010]).items()
    code, said = nox("--run-with", f"env {name}={node}", "build.each")
    assert code == 0, said
    assert ["build", "native"] in [line.split() for line in said.splitlines()]
    assert "compiles for gfx90a" in said


def test_a_session_precompiles_on_request(nox, tmp_path, rocm):
    include = tmp_path / "site/torch/include"
    include.unlink()
    write_files(include, {"torch/extension.h": "#pragma once\n"})
    env = {"KERNELWRIGHT_CACHE_DIR": str(tmp_path / "cache"), "ROCM_PATH": str(rocm)}
    code, said = nox("--native", "--precompile", "env.skew", **env)
    assert code == 0, said
    assert list((tmp_path / "cache").glob("*/headers/*/*.gch"))


def test_skew_stops_a_session_before_any_stage(nox, tmp_path):
    version = tmp_path / "site/torch/version.py"
    version.write_text(version.read_text() + "hip = '6.4.1'\n")
    code, said = nox("--native", "build.each")
    assert code == 1
    assert "[toolkit-skew]" in said
    assert "build.each:" not in said


def test_a_session_runs_where_nox_has_no_folder_yet(project):
    project.write({"noxfile.py": NOXFILE, "csrc/a.cpp": ""})
    command = [
        sys.executable,
        "-m",
        "nox",
        "--envdir=new/nox",
        "--",
        "--backend=cpu",
        "build.sources",
    ]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "build.sources: pass" in result.stdout
    assert "invoke >" not in result.stderr


@pytest.mark.heavy
def test_options_before_the_first_task_go_to_every_task_that_takes_them(project):
    project.write({"noxfile.py": NOXFILE, "csrc/a.cpp": "", "inc/a.h": ""})
    project.configure('include = ["gone"]')
    words = ["--backend", "cpu", "--strict", "build.clean", "--locks", "--native", "build.sources"]
    run = project.python("-m", "nox", "--", *words)
    assert run.code == 1, run
    assert "there is no lock to remove" in run.stdout
    assert "1 sources for cpu" in run.stdout
    assert "gone does not exist. (--strict)" in run.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["build.ful"], "'build.full'"),
        (["--strct"], "'--strict'"),
        (["--jobs"], "--jobs needs a value"),
        (["build.each", "--run-with", "--strict"], "--run-with needs a value"),
        (["build.sources", "--apply"], "no option --apply here"),
        (["build.sources", "--report=r.json"], "Drop --report"),
        (["--strict=no"], "takes no value"),
    ],
)
def test_bad_arguments_are_explained(words, message):
    with pytest.raises(UsageError, match=message):
        parse(words, lambda _: [])
