"""Recipes for the libraries that take the place of ROCm's own, with their names and exports."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.cache import cached
from kernelwright.base.stamps import stamp
from kernelwright.base.text import read_text
from kernelwright.binary import elf
from kernelwright.emulator.build import Recipe, as_one_source, sources_in
from kernelwright.emulator.hiprtc import compiling
from kernelwright.toolchain import hipblas
from kernelwright.toolchain.model import Toolchain


@dataclass(frozen=True)
class StandIn:
    # What programs link with.
    link_name: str
    # The emulator's folder of its sources, and the toolchain's header that declares its functions.
    folder: str
    header: str
    # Those that do little work of their own are compiled for a quick build instead.
    optimisation: tuple[str, ...] = ("-O1",)


# A failed call is named from the stack, so each function must keep its frame.
HIP = StandIn(
    "libamdhip64.so", "hip", "hip/hip_runtime_api.h", ("-O1", "-fno-optimize-sibling-calls")
)
BLAS = StandIn(hipblas.LINK_NAME, "blas/hipblas", hipblas.HEADER, ("-O0",))
BLAS_LT = StandIn("libhipblaslt.so", "blas/lt", "hipblaslt/hipblaslt.h", ("-O0",))
HIPRTC = StandIn(compiling.LINK_NAME, "hiprtc", "hip/hiprtc.h", ("-O0",))
MARKERS = StandIn("libroctx64.so", "markers", "roctracer/roctx.h")
ALL = (HIP, BLAS, BLAS_LT, HIPRTC, MARKERS)


def recipe_for(stand_in: StandIn, toolchain: Toolchain, needs: Sequence[Recipe]) -> Recipe | None:
    """None if the toolchain lacks that library, so that nothing it builds can need it."""
    headers = toolchain.root / "include"
    header = headers / stand_in.header
    exports = _exports(stand_in, toolchain)
    if exports is None or not header.exists():
        return None
    soname, versions = exports
    # Before HIP 7, libamdhip64 has hipRTC's functions too.
    folders = {stand_in.folder, *([HIPRTC.folder] if "hiprtcVersion" in versions else [])}
    whole, stubs, script = (
        f"{stand_in.folder}/{name}" for name in ("whole.cpp", "stubs.cpp", "exports.ld")
    )
    return Recipe(
        soname,
        sources=(whole, stubs),
        flags=(*stand_in.optimisation, "-w", "-D__HIP_PLATFORM_AMD__", f"-I{headers}"),
        link_flags=(script, "-ldl", "-Wl,--no-undefined"),
        generated={
            whole: as_one_source(sources_in(*folders)),
            stubs: _stubs(stand_in.folder.replace("/", "::"), list(versions)),
            script: _linker_script(versions),
            **(_hip_tables(read_text(header)) if stand_in is HIP else {}),
        },
        outside=(toolchain.version, stamp(header, installed=True)),
        needs=needs,
    )


def _hip_tables(header: str) -> dict[str, str]:
    """The rows of C++ tables that follow from HIP's header, and so differ between its releases."""

    def members(typedef: str, pattern: str) -> list[str]:
        body = header.partition(f" {typedef} {{")[2].partition(f"}} {typedef};")[0]
        return re.findall(rf"^ *{pattern}", body, re.MULTILINE)

    errors = (f'{{{name}, "{name}"}},\n' for name in members("hipError_t", r"(hip\w+)"))
    fields = {name.lower(): name for name in members("hipDeviceProp_t", r"(?:int|size_t)\s+(\w+);")}
    attributes = (
        f"{{hipDeviceAttribute{name}, device.{fields[name.lower()]}}},\n"
        for name in members("hipDeviceAttribute_t", r"hipDeviceAttribute(\w+)")
        if name.lower() in fields
    )
    return {
        "hip/declared_errors.h": "".join(errors),
        "hip/property_attributes.h": "".join(attributes),
    }


def _exports(stand_in: StandIn, toolchain: Toolchain) -> tuple[str, dict[str, str]] | None:
    if stand_in is BLAS:
        declared = hipblas.declared_exports(toolchain)
        return declared and (declared[0], dict.fromkeys(declared[1], ""))
    libraries = (folder / stand_in.link_name for folder in toolchain.library_dirs)
    real = next((path for path in libraries if path.exists()), None)
    return cached("exports", [real, stamp(real)], lambda: _read_exports(real)) if real else None


def _read_exports(path: Path) -> tuple[str, dict[str, str]]:
    """A library's soname, and the version of each of its functions, which may be empty."""
    with elf.opened(path) as library:
        tags = next(library.iter_sections("SHT_DYNAMIC")).iter_tags("DT_SONAME")
        soname = next((str(tag.soname) for tag in tags), path.name)
        names = {
            definition["vd_ndx"]: next(aliases).name
            for table in library.iter_sections("SHT_GNU_verdef")
            for definition, aliases in table.iter_versions()
            if definition["vd_ndx"] > 1
        }
        indexes = next(library.iter_sections("SHT_GNU_versym"))
        versions = {
            symbol.name: names.get(indexes.get_symbol(number)["ndx"], "")
            for number, symbol in enumerate(
                next(library.iter_sections("SHT_DYNSYM")).iter_symbols()
            )
            if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] == "STT_FUNC"
        }
    # The C++ templates that it happens to export must keep coming from their own libraries.
    return soname, {name: version for name, version in versions.items() if _is_own(name)}


def _is_own(symbol: str) -> bool:
    return symbol.lstrip("_ZNK0123456789").startswith(("hip", "roctx"))


def _stubs(namespace: str, symbols: Sequence[str]) -> str:
    """A weak function for each symbol, which the linker drops if the sources define a real one."""
    lines = [f"namespace emulator::{namespace} {{ int refuse_call(const char* symbol); }}"]
    for symbol in symbols:
        body = f'return emulator::{namespace}::refuse_call("{symbol}");'
        lines.append(f'extern "C" [[gnu::weak]] int {symbol}() {{ {body} }}')
    return "\n".join(lines) + "\n"


def _linker_script(versions: Mapping[str, str]) -> str:
    lines = []
    for version in sorted(set(versions.values()) - {""}):
        names = " ".join(f"{name};" for name in versions if versions[name] == version)
        lines.append(f"VERSION {{ {version} {{ global: {names} }}; }}")
    return "\n".join(["/* The real library's symbol versions. */", *lines, ""])
