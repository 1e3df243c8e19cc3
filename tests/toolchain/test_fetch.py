import json
import select
import signal
import socket

import pytest

from kernelwright.base.versions import ANY_MINOR
from kernelwright.machine.system import distribution
from kernelwright.toolchain.fetch.sources import Mirrors, source_groups
from support.files import write_files
from support.processes import eventually
from support.project import Project, finish
from support.stand_ins import amd_machine, publish, stand_in_rocm

on_debian = pytest.mark.skipif(distribution() != "debian", reason="needs Debian's apt")

# AMD's index cannot be assumed in tests. This wheel has the SDK's interface, around a real hipcc.
SDK_MAIN = """\
import os, pathlib, sys, time
root = pathlib.Path(__file__).parent.parent / "_rocm_sdk_devel"
if gate := os.environ.get("GATE"):
    pathlib.Path(gate).touch()
    time.sleep(1000)
if sys.argv[1] == "init":
    root.symlink_to({root!r})
else:
    print(root)
"""
EXTRAS = """\
Provides-Extra: libraries
Provides-Extra: devel
Provides-Extra: device-gfx90a
Requires-Dist: rocm-sdk-device-gfx90a; extra == "device-gfx90a"
"""


def publish_sdk(index, version, root):
    main = SDK_MAIN.format(root=str(root))
    publish(index, "rocm", version, {"rocm_sdk/__main__.py": main}, EXTRAS)
    publish(index, "rocm-sdk-device-gfx90a", version, {"gfx90a.kpack": ""})


@pytest.fixture
def ubuntu(tmp_path, rocm):
    publish_sdk(tmp_path / "index", "7.2.4", rocm)
    write_files(tmp_path, {"etc/os-release": "ID=ubuntu\n"})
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


@pytest.mark.slow
def test_another_minor_warns_and_another_major_fails(ubuntu):
    other_major = ubuntu.run("toolchain.fetch", "--rocm", "6.4")
    assert (other_major.code, other_major.codes) == (1, ["fetch-failed"])
    assert "Available versions: 7.2" in other_major.output
    other_minor = ubuntu.run("toolchain.fetch", "--rocm", "7.0")
    assert (other_minor.code, other_minor.report["status"]) == (0, "warn")
    assert other_minor.codes == ["toolchain-version"]


@pytest.mark.slow
def test_rocm_10_is_fetched_by_either_version_with_the_gpus_own_package(ubuntu, tmp_path, rocm):
    publish_sdk(
        tmp_path / "index", "10.0.0", stand_in_rocm(tmp_path / "10", rocm, "7.15", "10.0.0")
    )
    run = ubuntu.run("toolchain.fetch", "--rocm=10.0", "--strict", **amd_machine(tmp_path, [90010]))
    assert "HIP 7.15.0 of ROCm 10.0 fetched into" in run.check("toolchain.fetch")["summary"]
    assert list(tmp_path.glob("cache/toolchains/rocm-7.15/venv/lib/*/site-packages/gfx90a.kpack"))
    again = ubuntu.run("toolchain.fetch", "--rocm=7.15", "--strict")
    assert (again.code, again.check("toolchain.fetch")["data"]["downloaded"]) == (0, False)


@pytest.mark.slow
def test_a_source_that_fails_is_named_and_the_next_is_used(ubuntu, tmp_path):
    run = ubuntu.run("toolchain.fetch", KERNELWRIGHT_AMD_MIRROR=(tmp_path / "gone").as_uri())
    assert run.code == 0, run
    (source_error,) = run.check("toolchain.fetch")["details"]
    assert source_error.startswith(
        "not from AMD's repository: rocm.gpg.key could not be downloaded"
    )


AMD, SDKS = "AMD's repository", ["AMD's pip SDK", "AMD's older pip SDK"]


@pytest.mark.parametrize(
    ("system", "wanted", "mirrors", "expected"),
    [
        ("debian", (7, 2), Mirrors(), [["Debian", AMD], SDKS]),
        ("ubuntu", (7, 0), Mirrors(), [[AMD], SDKS]),
        ("ubuntu", (7, ANY_MINOR), Mirrors(), [[AMD], SDKS]),
        ("ubuntu", (6, 4), Mirrors(), [[AMD]]),
        ("rhel", (10, 0), Mirrors(), [SDKS, [AMD]]),
        ("ubuntu", (7, 0), Mirrors(debian="file:/mirror"), [["Debian"]]),
        ("debian", (7, 0), Mirrors(sdk_index="file:/index"), [SDKS[:1]]),
    ],
)
def test_the_order_of_the_sources(tmp_path, monkeypatch, system, wanted, mirrors, expected):
    write_files(tmp_path, {"etc/os-release": f"ID={system}\n"})
    monkeypatch.setenv("_KERNELWRIGHT_SYSTEM_ROOT", str(tmp_path))
    groups = source_groups(wanted, mirrors, (), None)
    assert [list(group) for group in groups] == expected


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


@pytest.mark.heavy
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
