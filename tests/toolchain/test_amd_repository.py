"""toolchain.fetch against a signed local repository, on a machine without apt or dpkg."""

import json
import shutil
import socket
from pathlib import Path

import pytest

from kernelwright.base.errors import Failure
from kernelwright.toolchain.fetch import amd
from support.amd_repository import Link, new_key, publish_release, real_contents
from support.files import write_files
from support.project import Project
from support.sources import kernel

pytestmark = pytest.mark.compiles

RELEASE = "7.0.2"
SUITE = f"apt/{RELEASE}/dists/jammy"
FETCH = ("toolchain.fetch", "--rocm", "7.0")
BROKEN_COMPILER = b"#!/bin/sh\necho 'lld: error while loading libxml2.so.2' >&2; exit 127\n"
BROKEN = {
    "hipcc": {"bin/hipcc": BROKEN_COMPILER, "llvm/bin/clang++": BROKEN_COMPILER},
    "hip-dev": {"share/hip/version": b"HIP_VERSION_MAJOR=7\nHIP_VERSION_MINOR=0\n"},
    "hipblaslt": {"lib/libamdhip64.so": b"", "lib/libhipblaslt.so": b""},
}


@pytest.fixture(scope="module")
def key():
    with new_key() as made:
        yield made


@pytest.fixture
def ubuntu(tmp_path):
    write_files(tmp_path, {"etc/os-release": "ID=ubuntu\n", "here/csrc/a.cu": kernel()})
    programs = tmp_path / "bin"
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("apt", "dpkg", "hipcc", "amdclang")):
            (programs / program.name).symlink_to(program)
    env = {
        "_KERNELWRIGHT_SYSTEM_ROOT": str(tmp_path),
        "KERNELWRIGHT_CACHE_DIR": str(tmp_path / "cache"),
        "ROCM_PATH": "",
        "PATH": str(programs),
    }
    return Project(tmp_path / "here", env)


@pytest.fixture
def mirror(ubuntu, tmp_path, key):
    ubuntu.env |= publish_release(tmp_path / "mirror", key, RELEASE, BROKEN)
    return tmp_path / "mirror"


def refusal(project, **env):
    run = project.run(*FETCH, **env)
    assert (run.code, run.codes) == (1, ["fetch-failed"]), run
    assert not list(Path(project.env["KERNELWRIGHT_CACHE_DIR"]).glob("toolchains/rocm-*"))
    return run.findings[0]["cause"]


@pytest.mark.slow
def test_the_exact_release_is_fetched_and_builds_an_extension(ubuntu, tmp_path, key, rocm):
    if not (rocm.parent / "tree").is_dir():
        pytest.skip("the packages are filled from a fetch from Debian")
    (tmp_path / "copies").mkdir()
    contents = real_contents(rocm, tmp_path / "copies", RELEASE)
    ubuntu.env |= publish_release(tmp_path / "mirror", key, RELEASE, contents)
    run = ubuntu.run(*FETCH, "--strict")
    assert run.code == 0, run
    home = tmp_path / "cache/toolchains/rocm-7.0"
    assert (
        json.loads((home / "receipt.json").read_text())["packages"]["hipcc"]["version"] == RELEASE
    )
    assert (home / "rocm/llvm").readlink() == Path("lib/llvm")
    assert not (home / "rocm/lib/hipblaslt").exists()

    shutil.rmtree(tmp_path / "mirror")
    assert ubuntu.run(*FETCH).check("toolchain.fetch")["data"]["downloaded"] is False
    built = ubuntu.run("build.full", "--rocm=7.0", "--backend=rocm", "--no-verify")
    assert built.findings == []
    assert b"amdgcn-amd-amdhsa--gfx942" in built.library.read_bytes()


def test_a_download_that_does_not_compile_is_not_kept(ubuntu, mirror):
    assert "does not compile a kernel here: lld: error while loading" in refusal(ubuntu)


def test_only_the_pinned_key_is_trusted(ubuntu, mirror):
    assert "not signed by the key CA8BB472" in refusal(ubuntu, KERNELWRIGHT_AMD_KEY="")


def test_another_key_beside_the_pinned_one_is_not_trusted(ubuntu, mirror, key):
    with new_key() as other:
        publish_release(mirror, other, RELEASE, BROKEN)
        write_files(mirror, {"rocm.gpg.key": key.gpg("--export") + other.gpg("--export")})
    assert "is not signed" in refusal(ubuntu)


@pytest.mark.parametrize(
    ("pattern", "old", "new", "cause"),
    [
        (f"{SUITE}/InRelease", b"jammy", b"noble", "is not signed"),
        (f"{SUITE}/main/*/Packages.gz", b"\x1f\x8b", b"\x1f\x8c", "checksum that was signed"),
        ("apt/*/pool/main/h/hipcc/*.deb", b"odd", b"bad", "checksum that was signed"),
        ("apt/*/pool/main/h/hipcc/*.deb", b"odd", b"longer", "is larger than"),
    ],
)
def test_a_changed_file_is_refused(ubuntu, mirror, pattern, old, new, cause):
    (path,) = mirror.glob(pattern)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert cause in refusal(ubuntu)


def test_text_around_the_signed_part_is_not_read(ubuntu, mirror):
    release = mirror / SUITE / "InRelease"
    release.write_text(f" {'0' * 64} 1 main/binary-amd64/Packages.gz\n\n{release.read_text()}")
    assert "does not compile a kernel" in refusal(ubuntu)


def test_a_package_cannot_write_outside_its_folder(ubuntu, tmp_path, key):
    files = {"out": Link(str(tmp_path)), "out/written": b""}
    ubuntu.env |= publish_release(tmp_path / "mirror", key, RELEASE, {"hipcc": files})
    assert "leads out of its folder" in refusal(ubuntu)
    assert not (tmp_path / "written").exists()


def test_a_mirror_that_is_down_is_named_without_its_password(ubuntu):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        cause = refusal(ubuntu, KERNELWRIGHT_AMD_MIRROR=f"http://me:hunter2@{host}/rocm")
    assert f"{host}/rocm" in cause
    assert "hunter2" not in cause


@pytest.mark.parametrize(("name", "value"), [("KEY", "1A693C5C"), ("MIRROR", "/a/folder")])
def test_a_bad_setting_is_a_usage_error(ubuntu, mirror, name, value):
    run = ubuntu.run(*FETCH, **{f"KERNELWRIGHT_AMD_{name}": value})
    assert run.code == 2
    assert f"amd-{name.lower()} must be" in run.output


def test_an_older_c_library_is_refused_before_any_download(monkeypatch):
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", "2.28"))
    with pytest.raises(Failure, match=r"need glibc 2\.35, and this is 2\.28"):
        amd.candidates(None, None, None)
