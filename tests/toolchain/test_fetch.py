import json
import select
import signal
import socket
import zipfile

import pytest

from kernelwright.machine.system import distribution
from support import Project, eventually, finish, write_files

on_debian = pytest.mark.skipif(distribution() != "debian", reason="needs Debian's apt")

# AMD's index cannot be assumed in tests. This wheel has the SDK's interface, around a real hipcc.
SDK_MAIN = """\
import os, pathlib, time
root = pathlib.Path(__file__).parent.parent / "_rocm_sdk_devel"
if gate := os.environ.get("GATE"):
    pathlib.Path(gate).touch()
    time.sleep(1000)
root.symlink_to({root!r})
print(root)
"""


@pytest.fixture
def ubuntu(tmp_path, rocm):
    wheel = tmp_path / "index/rocm/rocm-7.2.4-py3-none-any.whl"
    wheel.parent.mkdir(parents=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = "Name: rocm\nVersion: 7.2.4\nProvides-Extra: libraries\nProvides-Extra: devel\n"
        archive.writestr("rocm_sdk/__main__.py", SDK_MAIN.format(root=str(rocm)))
        archive.writestr("rocm-7.2.4.dist-info/METADATA", "Metadata-Version: 2.1\n" + metadata)
        archive.writestr(
            "rocm-7.2.4.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        )
        archive.writestr("rocm-7.2.4.dist-info/RECORD", "")
    page = f'<a href="{wheel.name}">{wheel.name}</a>'
    write_files(tmp_path, {"etc/os-release": "ID=ubuntu\n", "index/rocm/index.html": page})
    (tmp_path / "here").mkdir()
    env = {
        "_KERNELWRIGHT_SYSTEM_ROOT": str(tmp_path),
        "KERNELWRIGHT_CACHE_DIR": str(tmp_path / "cache"),
        "KERNELWRIGHT_ROCM_SDK_INDEX": (tmp_path / "index").as_uri(),
    }
    return Project(tmp_path / "here", env)


def test_a_killed_fetch_leaves_nothing_usable_and_two_at_once_then_fetch_once(ubuntu, tmp_path):
    killed = ubuntu.start("toolchain.fetch", GATE=tmp_path / "gate")
    eventually((tmp_path / "gate").exists)
    killed.send_signal(signal.SIGKILL)
    finish(killed)
    assert ubuntu.run("toolchain.list").statuses["toolchain.list:rocm"] == "skip"

    runs = [finish(child) for child in [ubuntu.start("toolchain.fetch") for _ in range(2)]]
    assert [run.code for run in runs] == [0, 0], runs
    assert sum("fetched into" in run.output for run in runs) == 1
    assert "AMD's pip SDK" in ubuntu.run("toolchain.list").output


def test_another_minor_warns_and_another_major_fails(ubuntu):
    other_major = ubuntu.run("toolchain.fetch", "--rocm", "6.4")
    assert (other_major.code, other_major.codes) == (1, ["fetch-failed"])
    assert "Available versions: 7.2" in other_major.output
    other_minor = ubuntu.run("toolchain.fetch", "--rocm", "7.0")
    assert (other_minor.code, other_minor.report["status"]) == (0, "warn")
    assert other_minor.codes == ["toolchain-version"]


def test_a_fitting_toolchain_needs_no_mirror(project, rocm):
    # A failed fetch falls back on the same toolchain, so listen for the attempt itself.
    with socket.create_server(("127.0.0.1", 0)) as mirror:
        address = f"http://127.0.0.1:{mirror.getsockname()[1]}"
        run = project.run("toolchain.fetch", "--timeout=20", KERNELWRIGHT_DEBIAN_MIRROR=address)
        assert select.select([mirror], [], [], 0)[0] == []
    assert run.check("toolchain.fetch")["data"]["downloaded"] is False


@on_debian
def test_debian_packages_are_recorded_and_stay_under_450_mb(rocm, rocm64):
    for root in (rocm, rocm64):
        receipt = json.loads((root.parent / "receipt.json").read_text())
        assert 0 < receipt["downloaded"] < 450e6
        assert len(receipt["packages"]["hipcc"]["sha256"]) == 64


@on_debian
def test_an_unsigned_mirror_is_refused(project, tmp_path):
    for suite in ("sid", "experimental"):
        release = f"Suite: {suite}\nComponents: main\nArchitectures: amd64\n"
        write_files(tmp_path, {f"mirror/dists/{suite}/Release": release})
    run = project.run(
        "toolchain.fetch",
        KERNELWRIGHT_DEBIAN_MIRROR=f"file:{tmp_path}/mirror",
        KERNELWRIGHT_CACHE_DIR=tmp_path / "cache",
        _KERNELWRIGHT_SYSTEM_ROOT=tmp_path,
    )
    assert (run.code, run.codes) == (1, ["fetch-failed"])
    assert "not signed" in run.output
