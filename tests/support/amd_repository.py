"""A signed repository with the package names and layout of AMD's, whose servers tests cannot use."""

import gzip
import hashlib
import io
import lzma
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import zstandard

from kernelwright.base import process
from kernelwright.toolchain.fetch.amd import PACKAGES
from support.files import write_files
from support.tools import unavailable

COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: zstandard.compress(data, 1),
}
LLVM_PROGRAMS = (
    *("clang", "clang-linker-wrapper", "clang-offload-bundler", "clang-offload-packager"),
    *("lld", "llvm-ar", "llvm-link", "llvm-mc", "llvm-objcopy", "llvm-objdump"),
)


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Key:
    home: str

    def gpg(self, *words, text=b""):
        command = ["gpg", "--homedir", self.home, "--batch", "--passphrase=", *words]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    @property
    def fingerprint(self):
        lines = self.gpg("--list-keys", "--with-colons").decode().splitlines()
        return next(line.split(":")[9] for line in lines if line.startswith("fpr"))


@contextmanager
def new_key():
    if not shutil.which("gpg"):
        unavailable("gpg is not installed")
    # Not under pytest's folder, whose path is too long for the agent's socket.
    with tempfile.TemporaryDirectory() as home:
        key = Key(home)
        try:
            key.gpg("--quick-generate-key", "A test", "rsa2048", "sign", "never")
            yield key
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


def deb(files, prefix, compression):
    """A package of files. Each is bytes, a Link, or the path of a file or folder to copy."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(prefix + name)
            if isinstance(content, Path):
                archive.add(content, entry.name)
            elif isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, content.target
                archive.addfile(entry)
            else:
                entry.size, entry.mode = len(content), 0o755
                archive.addfile(entry, io.BytesIO(content))
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": b"odd",
        f"data.tar.{compression}": COMPRESSORS[compression](data.getvalue()),
    }
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(content):<10}`\n".encode() + content + b"\n" * (len(content) % 2)
        for name, content in members.items()
    )


def publish_release(root, key, release, contents):
    """`contents` has the files of some packages. The rest are empty."""
    stanzas = []
    for number, name in enumerate(PACKAGES):
        files, file = (
            contents.get(name, {}),
            f"pool/main/{name[0]}/{name}/{name}_{release}~22.04.deb",
        )
        compression = "zst" if name in contents else list(COMPRESSORS)[number % 3]
        package = deb(files, f"./opt/rocm-{release}/", compression)
        write_files(root / "apt" / release, {file: package})
        stanzas.append(
            f"Package: {name}\nVersion: {release}\nFilename: {file}\nSize: {len(package)}\n"
            f"SHA256: {hashlib.sha256(package).hexdigest()}\nDescription: A part\n of ROCm\n"
        )
    name, index = "main/binary-amd64/Packages.gz", gzip.compress("\n".join(stanzas).encode())
    text = f"Codename: jammy\nSHA256:\n {hashlib.sha256(index).hexdigest()} {len(index):8} {name}\n"
    signed = key.gpg("--clearsign", text=text.encode())
    write_files(root / "apt" / release / "dists/jammy", {name: index, "InRelease": signed})
    write_files(root, {"rocm.gpg.key": key.gpg("--armor", "--export")})
    return {"KERNELWRIGHT_AMD_MIRROR": root.as_uri(), "KERNELWRIGHT_AMD_KEY": key.fingerprint}


def real_contents(rocm, scratch, release):
    """The compiler, headers and libraries of a fetch from Debian, where AMD's packages have them."""
    libraries = rocm.parent / "tree/usr/lib/x86_64-linux-gnu"
    (resources,) = (rocm / "llvm/lib/clang").glob("[0-9][0-9]")
    clang = f"lib/llvm/lib/clang/{resources.name}"
    major, minor, _ = release.split(".")

    def program(path):
        # Debian's programs need its C library and LLVM's, which stay where they are.
        copy = Path(shutil.copy(path, scratch))
        rpath = ["--force-rpath", "--set-rpath", f"{libraries}:{(rocm / 'llvm/lib').resolve()}"]
        subprocess.run([process.own_program("patchelf"), *rpath, copy], check=True)
        return copy

    def headers(*patterns):
        found = (path for pattern in patterns for path in (rocm / "include").glob(pattern))
        return {f"include/{path.name}": path for path in found}

    def library(name, soname):
        return {f"lib/{soname}": rocm / "lib" / soname, f"lib/{name}": Link(soname)}

    return {
        "rocm-core": {".info/version": f"{release}-56\n".encode()},
        "hipcc": {"bin/hipcc": program(rocm / "bin/hipcc")},
        "rocm-llvm": {
            **{f"lib/llvm/bin/{n}": program(rocm / "llvm/bin" / n) for n in LLVM_PROGRAMS},
            "lib/llvm/bin/clang++": Link("clang"),
            "lib/llvm/bin/ld.lld": Link("lld"),
            f"{clang}/include": resources / "include",
            "llvm": Link(f"/opt/rocm-{release}/lib/llvm"),
        },
        "rocm-device-libs": {
            f"{clang}/lib/amdgcn": rocm / "amdgcn",
            "amdgcn": Link(f"{clang}/lib/amdgcn"),
        },
        "hip-dev": {
            **headers("hip"),
            "share/hip/version": f"HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR={minor}\n".encode(),
        },
        "hip-runtime-amd": library("libamdhip64.so", "libamdhip64.so.7"),
        "hipblaslt": {
            **library("libhipblaslt.so", "libhipblaslt.so.1"),
            "lib/hipblaslt/library/Kernels.so-000-gfx942.hsaco": b"gigabytes",
        },
        "hipblaslt-dev": headers("hipblaslt*"),
        "hipblas-common-dev": headers("hipblas-common"),
        "rocthrust-dev": headers("thrust"),
        "roctracer": library("libroctx64.so", "libroctx64.so.4"),
        **{
            f"{name}-dev": headers(name)
            for name in ("hipblas", "hipsparse", "hipsolver", "rocblas", "hipcub", "rocprim")
        },
    }
