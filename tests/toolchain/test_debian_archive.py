"""The download from Debian, with the real apt and a signed local archive."""

import gzip
import hashlib
import subprocess

import pytest

from kernelwright.base.process import Limits
from kernelwright.machine.system import distribution
from kernelwright.toolchain.fetch import debian
from kernelwright.toolchain.fetch.model import FetchContext
from support.amd_repository import new_key
from support.files import write_files

CLANG = ("usr/lib/llvm-21/bin/clang", "usr/bin/hipcc", "usr/include/hip/a.h")
# apt writes an epoch into the name of a download, and an archive does not.
VERSIONS = {"libamdhip64-dev": "7.2.0-1", "clang-21": "1:21.1~rc2-1+b1", "python3": "3.13-1"}


def publish_archive(root, key):
    stanzas = []
    for name in (*VERSIONS, *debian._WITH_DEPENDENCIES, *debian._HEADERS_ONLY):
        version = VERSIONS.get(name, "1-1")
        control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: None\n"
        control += "Depends: clang-21, python3\n" * (name == "hipcc") + "Description: A part\n"
        paths = (f"usr/lib/x86_64-linux-gnu/{name}", *(CLANG if name == "clang-21" else ()))
        write_files(root / name, {"DEBIAN/control": control, **dict.fromkeys(paths, "")})
        file = root / f"{name}_{version.rpartition(':')[2]}_all.deb"
        subprocess.run(["dpkg-deb", "--build", root / name, file], check=True)
        data = file.read_bytes()
        checksum = hashlib.sha256(data).hexdigest()
        stanzas.append(f"{control}Filename: {file.name}\nSize: {len(data)}\nSHA256: {checksum}\n")
    for suite, index in (("sid", "\n".join(stanzas).encode()), ("experimental", b"")):
        name = "main/binary-amd64/Packages"
        files = {name: index, f"{name}.gz": gzip.compress(index)}
        sums = (f" {hashlib.sha256(d).hexdigest()} {len(d)} {n}\n" for n, d in files.items())
        text = f"Suite: {suite}\nDate: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n{''.join(sums)}"
        files["InRelease"] = key.gpg("--clearsign", text=text.encode())
        write_files(root / "dists" / suite, files)
    write_files(root, {"key.gpg": key.gpg("--export")})


@pytest.mark.heavy
@pytest.mark.skipif(distribution() != "debian", reason="needs Debian's apt")
def test_the_needed_packages_are_unpacked_and_recorded(tmp_path):
    archive, home = tmp_path / "archive", tmp_path / "home"
    with new_key() as key:
        publish_archive(archive, key)
    work = FetchContext(tmp_path / "work", Limits(), lambda _: None)
    (candidate,) = debian.candidates(f"copy:{archive}", str(archive / "key.gpg"), work)
    packages = candidate.install(home)["packages"]
    assert candidate.versions.hip == (7, 2)
    assert set(packages) == {"clang-21", *debian._WITH_DEPENDENCIES, *debian._HEADERS_ONLY}
    assert packages["clang-21"]["version"] == VERSIONS["clang-21"]
    assert (home / "rocm/llvm/bin/clang").is_file()
    assert all((home / "tree/usr/lib/x86_64-linux-gnu" / name).is_file() for name in packages)
