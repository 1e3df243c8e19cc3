"""The GPU code inside a library: clang's offload bundles and NVIDIA's fat binaries."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from kernelwright.binary import elf
from kernelwright.knowledge.backends import CPU, CUDA, ROCM, Backend
from kernelwright.knowledge.gpu_targets import TARGETS, wave_size

_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_BUNDLE_START = re.compile(_BUNDLE + rb"|CCOB[\x01-\x03]\x00")
# Per version of the compressed header: method, sizes ending with the unpacked one, then a hash.
_COMPRESSED_HEADERS = {1: "<6xHI8x", 2: "<6xHII8x", 3: "<6xHQQ8x"}
# Newer releases of LLVM spell out the empty part of the triple.
_TARGET = re.compile(r"amdhsa-+(?:unknown-)?(.+)")
_FATBIN = struct.pack("<I", 0xBA55ED50)
_ARCH_SPECIFIC = 1 << 20
_KERNEL_FIELDS = {
    "vgprs": ".vgpr_count",
    "agprs": ".agpr_count",
    "sgprs": ".sgpr_count",
    "vgpr_spills": ".vgpr_spill_count",
    "sgpr_spills": ".sgpr_spill_count",
    "scratch": ".private_segment_fixed_size",
    "lds": ".group_segment_fixed_size",
    "wavefront": ".wavefront_size",
    "largest_block": ".max_flat_workgroup_size",
}
# Real device code unpacks to some tens of times its size.
_MAX_INFLATION = 200
_ALWAYS_ALLOWED = 64 << 20


@dataclass(frozen=True)
class Kernel:
    name: str
    arch: str
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    scratch: int
    lds: int
    wavefront: int
    # In threads: the kernel's `__launch_bounds__`, or else 1024.
    largest_block: int
    # On RDNA: whether a block runs on a workgroup processor, which is two compute units.
    uses_wgp: bool


@dataclass(frozen=True)
class DeviceCode:
    backend: Backend
    archs: tuple[str, ...]
    kernels: tuple[Kernel, ...] = ()


def read_device_code(path: Path, *, with_kernels: bool = False) -> DeviceCode:
    with elf.opened(path) as library:
        archs: set[str] = set()
        kernels: list[Kernel] = []
        for arch, image in code_objects(elf.section_bytes(library, ".hip_fatbin")):
            archs.add(arch)
            if with_kernels and image.startswith(b"\x7fELF"):
                kernels += read_kernels(arch, image)
        if archs:
            return DeviceCode(ROCM, tuple(sorted(archs)), tuple(kernels))
        archs.update(_nvidia_archs(elf.section_bytes(library, ".nv_fatbin")))
        return DeviceCode(CUDA if archs else CPU, tuple(sorted(archs)))


def code_objects(section: bytes) -> Iterator[tuple[str, bytes]]:
    """Each target's code, in all of a section's bundles."""
    return chain.from_iterable(_bundles(memoryview(section)))


def first_bundle(data: memoryview) -> dict[str, bytes]:
    """Each target's code in the bundle that `data` starts with."""
    if not _BUNDLE_START.match(data):
        raise ValueError("a bundle of GPU code is of an unknown kind")
    return dict(next(_bundles(data)))


def _bundles(section: memoryview) -> Iterator[list[tuple[str, bytes]]]:
    """Each bundle's device entries. A section has a bundle for each source, padded apart."""
    position, allowance = 0, _ALWAYS_ALLOWED + _MAX_INFLATION * len(section)
    while match := _BUNDLE_START.search(section, position):
        if match[0] == _BUNDLE:
            entries, length = _entries(section[match.start() :])
        else:
            bundle, length = _inflate(section[match.start() :], allowance)
            entries, _ = _entries(memoryview(bundle))
            allowance -= len(bundle)
        yield entries
        position = match.start() + length


def _entries(bundle: memoryview) -> tuple[list[tuple[str, bytes]], int]:
    """A plain bundle's device entries, and its length."""
    (count,) = struct.unpack_from("<Q", bundle, len(_BUNDLE))
    if count > 256 or bundle[: len(_BUNDLE)] != _BUNDLE:
        raise ValueError("a bundle of GPU code is damaged")
    entries, position, end = [], len(_BUNDLE) + 8, 0
    for _ in range(count):
        offset, size, name_length = struct.unpack_from("<QQQ", bundle, position)
        name = bytes(bundle[position + 24 : position + 24 + min(name_length, 256)]).decode()
        position += 24 + name_length
        end = max(end, offset + size)
        if end > len(bundle):
            raise ValueError("a bundle of GPU code is truncated")
        if arch := _TARGET.search(name):
            entries.append((arch[1], bytes(bundle[offset : offset + size])))
    return entries, max(end, position)


def _inflate(data: memoryview, allowance: int) -> tuple[bytes, int]:
    """A compressed bundle's content, and how many bytes it took."""
    import zstandard

    layout = _COMPRESSED_HEADERS[data[4]]
    method, *_, size = struct.unpack_from(layout, data)
    if size > allowance:
        raise ValueError(f"a bundle of GPU code claims to unpack to {size:,} bytes")
    stream = zlib.decompressobj() if method == 0 else zstandard.ZstdDecompressor().decompressobj()
    content, position = bytearray(), struct.calcsize(layout)
    # In small steps, so that a bundle that lies about its size is caught early.
    while not stream.eof and position < len(data) and len(content) <= size:
        step = data[position : position + 1024]
        content += stream.decompress(step)
        position += len(step)
    if len(content) != size:
        raise ValueError("a bundle of GPU code does not unpack to the size that it claims")
    return bytes(content), position - len(stream.unused_data)


def kernel_metadata(image: bytes) -> Iterator[dict[str, Any]]:
    """What a code object says of each of its kernels, under the names of LLVM's AMDGPUUsage."""
    for metadata in _metadata(elf.parse(image)):
        yield from metadata.get("amdhsa.kernels", ())


def module_code(image: memoryview) -> dict[str, bytes]:
    """Each target's code in what HIP loads as a module: a bundle, or a bare code object."""
    try:
        if _BUNDLE_START.match(image):
            return first_bundle(image)
        if bytes(image[:4]) != b"\x7fELF":
            raise ValueError("it is neither a code object nor a bundle")
        return {_target_of(bytes(image)): bytes(image)}
    except Exception as error:
        reason = str(error) if type(error) is ValueError else "it is cut off or damaged"
        raise ValueError(reason) from None


def _target_of(image: bytes) -> str:
    code = elf.parse(image)
    if code["e_machine"] != "EM_AMDGPU" or code["e_type"] != "ET_DYN":
        raise ValueError(f"it is {code['e_type']} for {code.get_machine_arch()}")
    is_whole = code["e_shoff"] + code["e_shnum"] * code["e_shentsize"] <= len(image)
    if is_whole and (metadata := next(_metadata(code), None)):
        # Kernels that are written in assembly, as AITER's are, seldom state it there.
        stated = _TARGET.search(metadata.get("amdhsa.target", ""))
        return stated[1] if stated else _target_in_header(code["e_flags"])
    raise ValueError("it is cut off or damaged")


def _target_in_header(flags: int) -> str:
    names = (arch for arch, target in TARGETS.items() if target.elf_number == flags & 0xFF)
    # Of a feature's two bits, the upper says that it is set, and the lower says how.
    settings = {"sramecc": flags >> 10 & 3, "xnack": flags >> 8 & 3}
    features = (name + "-+"[bits & 1] for name, bits in settings.items() if bits & 2)
    return ":".join([next(names, "another target"), *features])


def _metadata(code: Any) -> Iterator[dict[str, Any]]:
    import msgpack

    for section in code.iter_sections("SHT_NOTE"):
        for note in section.iter_notes():
            if note["n_name"] == "AMDGPU":
                yield msgpack.unpackb(note["n_descdata"])


def read_kernels(arch: str, image: bytes) -> Iterator[Kernel]:
    for kernel in kernel_metadata(image):
        numbers = {field: int(kernel.get(key, 0)) for field, key in _KERNEL_FIELDS.items()}
        # Code objects before version 5 do not say, and it is the compiler's default on RDNA.
        uses_wgp = bool(kernel.get(".workgroup_processor_mode", wave_size(arch) == 32))
        yield Kernel(str(kernel[".name"]), arch, **numbers, uses_wgp=uses_wgp)


def _nvidia_archs(section: bytes) -> Iterator[str]:
    position = section.find(_FATBIN)
    while position >= 0:
        header_size, size = struct.unpack_from("<6xHQ", section, position)
        position += max(header_size, 16)
        end = position + size
        while position < end:
            kind, entry_size, payload, number, flags = struct.unpack_from(
                "<H2xIQ12xI8xQ", section, position
            )
            suffix = "a" if flags & _ARCH_SPECIFIC else ""
            yield f"{'compute' if kind == 1 else 'sm'}_{number}{suffix}"
            position += max(entry_size, 48) + payload
        position = section.find(_FATBIN, end)
