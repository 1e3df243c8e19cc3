"""What the released user docs show, and what released versions stored. Both must keep working.

Add to these lists at each release. The files in released/ are as those releases wrote them.
"""

import dataclasses
import inspect
import json
import shutil
import sys

import pytest

import kernelwright
from kernelwright.base.checks import Code
from kernelwright.context.settings import read_settings
from kernelwright.tasks import namespace
from support.files import REPOSITORY, write_files
from support.git import Clone
from support.sources import NOXFILE, stage_file

STORED = REPOSITORY / "tests/released"

COMMON = "project timeout report strict verbose"
TOOLCHAIN = f"{COMMON} backend rocm python run-with"
SELECTION = "family query policy offset require-gpu"
SKEW = "pytorch-dir allow-version-mismatch"
PROBE = f"{TOOLCHAIN} arch jobs {SELECTION}"
BUILD = f"{PROBE} {SKEW} script no-pch emulate"
PORT = f"{COMMON} script rocm python arch"
TASKS = {
    "doctor": f"{BUILD} only command bundle",
    "explain": f"{COMMON} log",
    "env.check": PROBE,
    "env.gpus": f"{TOOLCHAIN} {SELECTION}",
    "env.skew": f"{TOOLCHAIN} {SKEW} expect-torch",
    "env.exports": f"{TOOLCHAIN} arch",
    "toolchain.list": f"{COMMON} python",
    "toolchain.fetch": f"{COMMON} rocm python arch jobs precompile",
    "hip.compile": f"{PROBE} emulate",
    "ext.smoke": f"{PROBE} emulate",
    "ext.headers": f"{PROBE} script only",
    "roctx.smoke": f"{TOOLCHAIN} {SELECTION}",
    "port.scan": PORT,
    "port.fix": f"{PORT} apply",
    "build.sources": f"{TOOLCHAIN} arch script only",
    "build.each": f"{BUILD} only",
    "build.incremental": f"{BUILD} only loader",
    "build.full": f"{BUILD} only no-verify loader",
    "build.develop": f"{BUILD} only",
    "build.inspect": f"{TOOLCHAIN} library arch kernel",
    "build.package": BUILD,
    "build.clean": f"{COMMON} cache locks lock",
    "test.run": f"{BUILD} only command",
    "check.prepush": f"{TOOLCHAIN} arch jobs no-pch emulate remote",
    "hooks.install": f"{COMMON} backend python",
}
CODES = """
arch-guard arch-missing arch-unknown bad-settings build-error cross-build-limit cuda-detection
cuda-only cxx-standard device-access disk-full duplicate-runtime duplicate-symbol fetch-failed
file-system fp8-encoding git gpu-selection half-operators hip-differs hipify-miss hipify-output
host-device-mismatch host-toolchain hsa-override ignored-variable launch-failed missing-header
missing-sdk-part missing-source no-gpu no-kernels no-toolchain no-torch not-built not-emulated
nvcc-flag out-of-bounds out-of-memory own-target passed-over register-spill run-failed script-failed
shared-memory shared-race source-skew stage-error stale-lock timeout toolchain-version toolkit-skew
torch-import torch-removed undefined-symbol uninitialised unreadable-library unsupported
visibility-conflict warp-barrier wave-mask wave-size wave-width wrong-python wrong-torch
"""
FOR_A_BUILD = """
sources = ["a.cpp"]
include = ["."]
cxx-flags = ["-O1"]
device-flags = ["-O2"]
link-flags = ["-lm"]
cmake-args = ["-DA=1"]
"""
SETTINGS = f"""
name = "my_ops"
backends = ["rocm", "cuda", "cpu"]
verify = "script.py"
sets = [["a.cpp"]]
backend = "cpu"
emulate = "never"
jobs = 1
timeout = 90
amd-mirror = "https://mirror.invalid/amd"
amd-key = "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C"
debian-mirror = "https://mirror.invalid/debian"
debian-keyring = "keys.gpg"
rocm-sdk-index = "https://mirror.invalid/sdk"
torch-index = "https://mirror.invalid/{{build}}"
host-compiler = "cxx"
launcher = "none"
remote-cache = "redis://cache.invalid"
cache-size = 2.5
requires = ["pytest"]
gpu-tests = ["-m", "pytest"]
emulate-gpu-tests = true
prepush-verify = true
{FOR_A_BUILD}
[tool.kernelwright.matrix]
own = {{ backend = "rocm", torch = "2.13", rocm = "7.2", index = "https://mirror.invalid/own" }}
[tool.kernelwright.commands]
lint = [["ruff", "check"]]
[tool.kernelwright.rocm]
archs = ["gfx942"]
version = "7.2"
{FOR_A_BUILD}
[tool.kernelwright.cuda]
archs = ["sm_80"]
{FOR_A_BUILD}
[tool.kernelwright.cpu]
{FOR_A_BUILD}
"""
SESSIONS = "current cpu cuda rocm64 rocm70 rocm71 rocm72 rocm714 rocm100 rocm102"


def variable_of(setting):
    return "KERNELWRIGHT_" + setting.upper().replace("-", "_")


def sessions(project):
    listed = project.write({"noxfile.py": NOXFILE}).python(
        "-m", "nox", "--list", "--json", "-k", "not none"
    )
    return {session["session"] for session in json.loads(listed.stdout)}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_keeps_its_options(name):
    taken = {argument.names[0] for argument in namespace[name].get_arguments()}
    assert taken >= set(TASKS[name].split())


def test_every_finding_code_stays():
    assert set(Code) >= set(CODES.split())


def test_every_setting_is_accepted(project):
    project.configure(SETTINGS).write({"a.cpp": "", "script.py": ""})
    run = project.run("build.sources")
    assert (run.code, "my_ops" in run.stdout) == (0, True), run
    assert sessions(project) == {"current", "own", "lint"}
    project.configure('script = "script.py"')
    assert read_settings({"project": str(project.root)}).script == project.root / "script.py"


def test_every_session_stays(project):
    assert sessions(project) >= set(SESSIONS.split())


@pytest.mark.parametrize(
    "variable", ["MAX_JOBS", *map(variable_of, ("emulate", "host-compiler", "cache-size"))]
)
def test_a_variable_is_read_and_checked(project, variable):
    run = project.run("build.sources", **{variable: "nonsense"})
    assert (run.code, variable in run.output) == (2, True)


@pytest.mark.parametrize(
    "setting",
    [
        *("torch-index", "debian-mirror", "debian-keyring", "amd-mirror", "amd-key"),
        *("rocm-sdk-index", "launcher", "remote-cache"),
    ],
)
def test_a_variable_overrides_its_setting(project, monkeypatch, setting):
    monkeypatch.setenv(variable_of(setting), "from the variable")
    project.configure(f'{setting} = "from the file"')
    assert read_settings({"project": str(project.root)}).text(setting) == "from the variable"


@pytest.mark.compiles
def test_variables_move_the_output_and_tell_a_script_what_it_runs_on(project, tmp_path):
    script = "import os\nprint('given', *(os.environ[f'KERNELWRIGHT_{n}'] for n in ('DEVICE', 'LIBRARY')))"
    project.configure('verify = "v.py"').write({"csrc/a.cpp": "", "v.py": script})
    run = project.run("build.full", KERNELWRIGHT_BUILD_DIR=tmp_path / "output")
    assert run.library.is_relative_to(tmp_path / "output")
    assert f"given cpu {run.library}" in run.stdout


def test_the_python_names_keep_their_members():
    def fields(kind):
        return [field.name for field in dataclasses.fields(kind)]

    members = {"root", "python", "backend", "project", "library", "command", "on_device"}
    assert set(dir(kernelwright.Run)) >= members
    assert fields(kernelwright.Finding)[:5] == ["code", "cause", "fix", "file", "line"]
    assert fields(kernelwright.Check)[:4] == ["id", "status", "summary", "findings"]
    assert set(fields(kernelwright.Check)) >= {"log", "details", "data", "artifacts"}
    assert fields(kernelwright.Artifact)[:4] == ["path", "backend", "archs", "cross"]
    assert set(dir(kernelwright.Report(()))) >= {"status", "checks", "findings", "artifacts"}
    assert set(inspect.signature(kernelwright.stage).parameters) >= {"name", "part_of", "help"}


def test_a_stored_report_is_replaced_by_one_with_all_its_fields(project):
    path = shutil.copy(STORED / "report-1.json", project.root)
    project.configure('sources = ["gone.cpp"]').run(
        "build.sources", "--backend=cpu", "--report", path
    )
    old, new = (json.loads((each / "report-1.json").read_text()) for each in (STORED, project.root))
    assert (set(new), new["schema"], new["status"]) == (set(old), 1, "fail")
    assert set(new["checks"][0]) >= {*old["checks"][0], "emulated"}
    assert set(new["checks"][0]["findings"][0]) >= {"code", "cause", "fix", "file", "line"}


@pytest.mark.compiles
def test_a_stored_manifest_is_read_and_a_new_one_has_all_its_fields(project):
    library = project.write({"csrc/a.cpp": ""}).run("build.full", "--no-verify").library
    stored, path = (
        json.loads((STORED / "manifest-1.json").read_text()),
        library.with_suffix(".json"),
    )
    assert set(json.loads(path.read_text())) >= set(stored)
    path.write_text(json.dumps({**stored, "torch": "2.8.0+cpu"}))
    run = project.run("env.skew", "--backend=cpu")
    assert (run.code, "2.8.0" in run.findings[0]["cause"]) == (1, True)


@pytest.mark.heavy
def test_a_toolchain_with_a_stored_receipt_is_found(project, tmp_path):
    home = tmp_path / "cache/toolchains/rocm-7.2"
    files = {
        "receipt.json": (STORED / "receipt-1.json").read_text().replace("HOME", str(home)),
        "rocm/share/hip/version": "HIP_VERSION_MAJOR=7\nHIP_VERSION_MINOR=2\nHIP_VERSION_PATCH=0\n",
        "rocm/llvm/bin/clang++": "",
    }
    write_files(home, files)
    (home / "rocm/llvm/bin/clang++").chmod(0o755)
    run = project.run("toolchain.list", KERNELWRIGHT_CACHE_DIR=tmp_path / "cache")
    assert "fetched from Debian experimental" in run.stdout


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["pre-push-1", "pre-push-2"])
def test_a_stored_hook_refuses_a_push_and_is_known_as_ours(project, tmp_path, name):
    clone = Clone.create(project, tmp_path / "remote.git", {"README.md": ""})
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text((STORED / name).read_text().replace("PYTHON", sys.executable))
    clone.commit({"tasks.py": stage_file("yield Check('x', 'fail', 'refused')")})
    pushed = clone.push(check=False)
    assert (pushed.returncode, "check.prepush:main:x  refused" in pushed.stdout) == (1, True)
    assert project.run("hooks.install").code == 0
    assert not hook.with_name("pre-push.before-kernelwright").exists()


def test_a_stored_compat_header_is_brought_up_to_date_with_the_users_lines(project):
    files = {f"csrc/{path.name}": path.read_text() for path in (STORED / "rocm_compat-1").iterdir()}
    files["csrc/rocm_compat.h"] += "#define MY_OWN 1\n"
    assert "outdated-port" in project.write(files).run("port.scan").codes
    project.run("port.fix", "--apply")
    assert project.run("port.scan").codes == []
    assert "#define MY_OWN 1\n" in (project.root / "csrc/rocm_compat.h").read_text()


def test_a_comment_silences_a_finding_by_its_code(project):
    line = "__global__ void k() { __trap(); }"
    assert project.write({"csrc/a.cu": line}).run("port.scan").codes == ["cuda-only"]
    project.write({"csrc/a.cu": f"{line}  // kernelwright: ignore[cuda-only]"})
    assert project.run("port.scan").codes == []
