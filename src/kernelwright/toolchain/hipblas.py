"""A library to link with in place of hipBLAS, for a toolchain that has only its headers.

The real one needs over a gigabyte of rocBLAS and rocSOLVER, and a ROCm torch brings its own. It
exports just the functions that its header declares, with no symbol versions, and its soname has
its major version. So the headers say all that a link needs.
"""

from __future__ import annotations

import re
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_of, cached, cached_folder
from kernelwright.base.checks import Code
from kernelwright.base.errors import require_ok
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import digest, stamp
from kernelwright.base.text import read_if_present
from kernelwright.toolchain.host import compiler_words
from kernelwright.toolchain.model import Toolchain

LINK_NAME = "libhipblas.so"
HEADER = "hipblas/hipblas.h"


def declared_exports(toolchain: Toolchain) -> tuple[str, list[str]] | None:
    """The soname and the functions of this toolchain's hipBLAS. None if it lacks the headers."""
    header = toolchain.root / "include" / HEADER
    version = read_if_present(header.with_name("hipblas-version.h"))
    major = re.search(r"#define hipblasVersionMajor +(\d+)", version)
    if major is None:
        return None

    def functions() -> list[str]:
        declaration = r"HIPBLAS_EXPORT[^(;]*?\b(hipblas\w+)\s*\("
        return sorted(set(re.findall(declaration, read_if_present(header))))

    return f"{LINK_NAME}.{major[1]}", cached("hipblas", [header, stamp(header)], functions)


def link_stub(toolchain: Toolchain, host: Toolchain, limit: float) -> Path | None:
    """None if the toolchain has the real library, or not even the headers.

    No file has its soname, so the dynamic linker never takes it for the real one.
    """
    has_real = any(any(folder.glob(f"{LINK_NAME}*")) for folder in toolchain.library_dirs)
    exports = None if has_real else declared_exports(toolchain)
    if exports is None:
        return None
    soname, functions = exports

    def fill(folder: Path) -> None:
        labels = (f".globl {name}\n.type {name}, @function\n{name}:\n" for name in functions)
        write_atomically(folder / "stub.s", "".join([".text\n", *labels, ".long 0\n"]))
        flags = ["-shared", "-nostdlib", f"-Wl,-soname,{soname}", "-Wl,-z,noexecstack"]
        command = [host.compiler, *compiler_words()[1:], *flags, "stub.s", "-o", LINK_NAME]
        result = process.run(command, limit=limit, cwd=folder)
        fix = "Install g++ and binutils, or point CXX at a compiler that can link."
        require_ok(result, Code.HOST_TOOLCHAIN, f"{LINK_NAME} could not be made for the link", fix)

    folder = cache_of("facts") / f"hipblas-stub-{digest(soname, functions)}"
    return cached_folder(folder, fill, limit, "another build") / LINK_NAME
