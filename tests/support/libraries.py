"""Looking inside a built library."""

import subprocess
import sys

from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects


def value_in(library):
    """What a library's `value()` returns. Another process asks, since none can be unloaded."""
    ask = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).value())"
    return int(subprocess.check_output([sys.executable, "-c", ask, library]))


def host_sections(library):
    with elf.opened(library) as host:
        return {section.name: section.data() for section in host.iter_sections()}


def device_sections(library):
    with elf.opened(library) as host:
        ((_, image),) = code_objects(elf.section_bytes(host, ".hip_fatbin"))
    return {section.name: section.data() for section in elf.parse(image).iter_sections()}
