import subprocess
import sys

import pytest
import torch

from support.files import write_files
from support.processes import eventually

pytestmark = pytest.mark.skipif(torch.__version__ >= "2.14", reason="its lock cannot be stranded")

# torch's own lock, without the seconds that importing torch takes.
HOLD = f"""
import runpy, sys, time
runpy.run_path({torch.utils.__path__[0] + "/file_baton.py"!r})["FileBaton"](sys.argv[1]).try_acquire()
time.sleep(999)
"""


@pytest.fixture
def lock(project, tmp_path):
    project.env = {
        "XDG_CACHE_HOME": str(tmp_path / "xdg"),
        "TORCH_EXTENSIONS_DIR": str(tmp_path / "none"),
    }
    project.write({"hold.py": HOLD, ".torch_extensions/op/build.ninja": "", "data/lock": ""})
    return project.root / ".torch_extensions/op/lock"


@pytest.mark.heavy
def test_a_lock_is_removed_only_once_its_build_is_dead(project, lock):
    with subprocess.Popen([sys.executable, "-c", HOLD, lock]) as build:
        try:
            eventually(lock.exists)
            assert list(project.run("build.clean", "--locks").statuses.values()) == ["skip"]
            assert list(project.run("build.clean", "--lock", lock).statuses.values()) == ["skip"]
            assert lock.exists()
        finally:
            build.kill()
    run = project.run("doctor", "--command", "touch ran")
    assert (run.code, run.codes[0]) == (1, "stale-lock")
    assert not (project.root / "ran").exists()
    assert project.run("build.clean", "--locks").code == 0
    assert not lock.exists()
    assert (project.root / "data/lock").exists()


@pytest.mark.heavy
def test_a_lock_on_nfs_is_removed_only_when_named(project, lock, tmp_path):
    lock.touch()
    write_files(
        tmp_path, {"proc/self/mounts": f"/dev/a / ext4 rw\nhost:/x {project.root} nfs4 rw\n"}
    )
    project.env["_KERNELWRIGHT_SYSTEM_ROOT"] = str(tmp_path)
    assert project.run("build.clean", "--locks").report["status"] == "warn"
    assert lock.exists()
    assert project.run("build.clean", "--lock", "hold.py").code == 2
    assert project.run("build.clean", "--lock", lock).code == 0
    assert not lock.exists()


@pytest.mark.heavy
def test_ending_a_users_build_strands_no_lock(project, lock):
    project.run("env.gpus")
    run = project.run("doctor", "--timeout", "3", "--command", f"{sys.executable} hold.py {lock}")
    assert run.code == 124
    assert "blocked" in run.findings[0]["cause"]
    assert not lock.exists()
