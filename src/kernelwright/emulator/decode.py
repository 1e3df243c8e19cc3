"""Disassembles bundles and modules of GPU code, for the emulator's runtime, which starts this program.

A request is the path of a library, which is empty for a module, and bytes that start with the code.
The answer is `folder`, a folder of the cache, a null byte and the source's notes; or else a fault's
code and its message. The folder holds the code object, its disassembly, and its kernels' metadata
as plain lines.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelwright.base.cache import cache_of, cached_folder
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure
from kernelwright.base.process import Limits, own_module_command, run
from kernelwright.base.stamps import digest, stamp
from kernelwright.binary.device_code import first_bundle, kernel_metadata, module_code
from kernelwright.emulator.serving import serve
from kernelwright.emulator.source_notes import notes_for
from kernelwright.toolchain.archs import serving
from kernelwright.toolchain.model import Toolchain

# Changes whenever the folder's files change their form.
_FORMAT = 4
_FAILED = "emulator-failed"
_INVALID = "invalid-image"
# As hip/properties.cpp reports them. HIP refuses code that asks for the opposite of either.
FEATURES = "sramecc+:xnack-"
_KERNEL_FIELDS = (
    *("name", "max_flat_workgroup_size", "group_segment_fixed_size"),
    *("private_segment_fixed_size", "vgpr_count", "sgpr_count"),
)
_KERNEL_FLAGS = ("uses_dynamic_stack", "uniform_work_group_size")


class _Refusal(Exception):
    """Its arguments are a fault's code and message."""


def llvm_program(toolchain: Toolchain, name: str) -> list[str]:
    """The command for one of the LLVM programs that came with the toolchain's clang."""
    folders = [part.resolve().parent for part in toolchain.parts]
    programs = [folder / name for folder in (*folders, toolchain.root / "llvm/bin")]
    found = next((program for program in programs if program.is_file()), name)
    return [*toolchain.dynamic_linker, str(found)]


def command(toolchain: Toolchain, arch: str) -> list[str]:
    """The command that starts this program for a GPU target."""
    programs = [llvm_program(toolchain, name) for name in ("llvm-objdump", "llvm-symbolizer")]
    return [*own_module_command(__name__), str(cache_of("decoded")), json.dumps(programs), arch]


def main() -> None:
    cache, programs, arch = sys.argv[1:]
    objdump, symbolizer = json.loads(programs)

    def answer(library: bytearray, code: bytearray) -> str:
        try:
            images = (first_bundle if library else _module_code)(memoryview(code))
            if_damaged = _FAILED if library else _INVALID
            folder = _decode(_code_for(arch, images), objdump, Path(cache), if_damaged)
            owner = Path(os.fsdecode(bytes(library))) if library else folder / "code.elf"
            return f"folder {folder}\0{notes_for(folder, owner, symbolizer, Limits().compile)}"
        except _Refusal as refusal:
            return " ".join(refusal.args)
        except Failure as failure:
            return f"{_FAILED} {failure.finding.cause}"
        except (OSError, ValueError) as error:
            return f"{_FAILED} the GPU code could not be decoded: {error}"

    serve(answer, parts=2)


def _module_code(image: memoryview) -> dict[str, bytes]:
    try:
        return module_code(image)
    except ValueError as error:
        raise _Refusal(_INVALID, f"the image cannot be loaded: {error}") from None


def _code_for(arch: str, images: Mapping[str, bytes]) -> bytes:
    if fitting := serving(images, f"{arch}:{FEATURES}"):
        return images[fitting[0]]
    if any("spirv" in name for name in images):
        raise _Refusal(
            Code.NOT_EMULATED.value, "the GPU code is SPIR-V, which a driver must compile"
        )
    held = ", ".join(images) or "no target"
    wanted = f"{arch}:{FEATURES}" if f"{arch}:" in held else arch
    raise _Refusal(
        Code.LAUNCH_FAILED.value, f"its source was compiled for {held}, and not for {wanted}"
    )


def _decode(image: bytes, objdump: Sequence[str], cache: Path, if_damaged: str) -> Path:
    key = digest(_FORMAT, _KERNEL_FIELDS, hashlib.sha256(image).hexdigest(), stamp(objdump[-1]))
    limit = Limits().compile

    def fill(folder: Path) -> None:
        try:
            kernels = "".join(_kernel_lines(image))
        except Exception:
            raise _Refusal(if_damaged, "the metadata of the GPU code is damaged") from None
        folder.mkdir()
        (folder / "code.elf").write_bytes(image)
        (folder / "kernels.txt").write_text(kernels)
        # The guard keeps only some megabytes of output, so the shell sends it to the file.
        to_file = ["/bin/sh", "-c", 'exec "$@" > listing.txt', "sh"]
        words = [*to_file, *objdump, "--disassemble", "--disassemble-zeroes", "code.elf"]
        result = run(words, limit=limit, cwd=folder)
        if not result.ok:
            raise _Refusal(_FAILED, f"llvm-objdump failed: {result.ending}")

    return cached_folder(cache / key, fill, limit, "another process that decodes this GPU code")


def _kernel_lines(image: bytes) -> Iterator[str]:
    for kernel in kernel_metadata(image):
        arguments = kernel.get(".args", ())
        words = [kernel[f".{field}"] for field in _KERNEL_FIELDS]
        words += [*(int(kernel.get(f".{flag}", False)) for flag in _KERNEL_FLAGS), len(arguments)]
        for argument in arguments:
            words += [argument[".value_kind"], argument[".offset"], argument[".size"]]
        yield " ".join(map(str, words)) + "\n"
