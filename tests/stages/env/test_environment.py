import sys

import pytest

from kernelwright.diagnose.gpu_variables import visibility_findings
from support.files import script, write_files
from support.stand_ins import amd_machine


def test_a_healthy_machine_has_no_finding_and_shows_no_secret(project, rocm):
    secrets = {
        "HF_TOKEN": "hunter2",
        "KERNELWRIGHT_DEBIAN_MIRROR": "https://me:hunter2@localhost/d?k=hunter2",
    }
    run = project.run("env.check", "--backend", "rocm", **secrets)
    assert (run.code, run.findings) == (0, []), run
    assert "localhost/d" in run.output
    assert "hunter2" not in run.output + str(run.report)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("import os; os.abort()", 1),
        ("raise OSError('libx.so')", 1),
        ("import time; time.sleep(999)", 124),
    ],
)
def test_a_broken_torch_is_one_finding_and_the_rest_is_still_checked(
    project, tmp_path, rocm, body, status
):
    write_files(tmp_path, {"site/torch/__init__.py": body})
    run = project.run("env.check", "--backend=rocm", "--timeout", "8", PYTHONPATH=tmp_path / "site")
    assert (run.code, run.codes) == (status, ["timeout" if status == 124 else "torch-import"])
    assert run.statuses["env.check:hipcc"] == "pass"


def test_a_kernel_compiles_without_torch(project, tmp_path, rocm):
    bare = script(tmp_path / "python", f'exec {sys.executable} -S "$@"')
    assert project.run("env.check", "--python", bare).codes == ["no-torch"]
    run = project.run("hip.compile", "--backend=rocm", "--arch=gfx942", "--python", bare)
    assert b"libhipblaslt" in run.library.read_bytes()
    assert run.statuses["hip.compile:rocm:targets"] == "pass"


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    ("env", "code"),
    [
        ({"TORCH_HIP_ARCH_LIST": "gfx942"}, "ignored-variable"),
        ({"HSA_OVERRIDE_GFX_VERSION": "gfx942"}, "hsa-override"),
        ({"HSA_OVERRIDE_GFX_VERSION": ""}, "hsa-override"),
        ({"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, "hsa-override"),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, "visibility-conflict"),
        ({"HIP_VISIBLE_DEVICES": "0", "GPU_DEVICE_ORDINAL": "1"}, "visibility-conflict"),
        ({"CXX": "no-such-compiler"}, "host-toolchain"),
        ({"ROCM_PATH": "/no/such/rocm"}, "missing-sdk-part"),
    ],
)
def test_a_misleading_variable_is_named(project, tmp_path, rocm, env, code):
    assert code in project.run("env.check", **amd_machine(tmp_path, [90402, 90402]), **env).codes


def test_a_gpu_that_cannot_be_opened_fails(project, tmp_path, rocm):
    run = project.run("env.check", **amd_machine(tmp_path, [90402], driver=False))
    assert (run.code, run.codes) == (1, ["device-access"])


def test_the_fix_for_an_index_past_the_last_gpu_names_the_variable_that_is_set():
    (finding,) = visibility_findings([], {"ROCR_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "1"})
    assert finding.fix.startswith("CUDA_VISIBLE_DEVICES counts the GPUs in ROCR_VISIBLE_DEVICES")
