"""Says why CMake did not configure a project."""

from __future__ import annotations

import re
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.results import Result
from kernelwright.project.model import NAME_THE_SOURCES

NAMES_ROCM = re.compile(r"(?<![a-z])(hip|rocm)", re.IGNORECASE)
_ERROR = re.compile(r"^CMake Error.*\n(?:(?: .*|Call Stack.*)?\n){0,100}", re.MULTILINE)
_PLACE = re.compile(r"^(?:CMake Error at| ) (\S.*):(\d+)(?: \(\w+\))?:?$", re.MULTILINE)
_ABSENT_PACKAGE = re.compile(r'Could NOT find (\w+)|configuration file provided by "(\w+)"')
_ABSENT_COMPILER = re.compile(
    r"(?:The CMAKE_(?:C|CXX)_COMPILER:|in (?:the )?environment variable (?:CC|CXX):) (\S+)"
)
_LONGEST = 400


def configure_failure(result: Result, source: Path) -> Failure:
    """The finding's file is absolute. Its subject is `CUDA` or `HIP` if the error is about that."""
    advice = f"Its log is {result.log}. Alternatively: {NAME_THE_SOURCES}"
    error = _ERROR.search(result.output + "\n")
    if result.timed_out or error is None:
        return Failure.of(result, Code.SCRIPT_FAILED, "CMake did not configure the project", advice)
    heading, _, rest = error[0].partition("\n")
    text = " ".join(rest.partition("Call Stack")[0].split()) or heading
    # CMake names the project's own files relative to the top folder.
    places = (place for place in _PLACE.findall(error[0]) if not place[0].startswith("/"))
    file, line = next(places, ("CMakeLists.txt", 0))
    code, fix = Code.SCRIPT_FAILED, "Correct it, or set its options in `cmake-args`."
    if package := _ABSENT_PACKAGE.search(text):
        name = package[1] or package[2]
        text = text if package[1] else f"the package {name} was not found."
        code, fix = Code.MISSING_SDK_PART, f"Install {name}, or add it to CMAKE_PREFIX_PATH."
    elif compiler := _ABSENT_COMPILER.search(text):
        text = f"the compiler {compiler[1].rstrip('.')} was not found."
        code, fix = Code.HOST_TOOLCHAIN, "Install it. ROCm's hipcc and amdclang++ need no path."
    shown = text if len(text) < _LONGEST else text[:_LONGEST].rpartition(" ")[0] + " ..."
    cause = f"CMake did not configure the project: {shown}"
    # A source may lie in a folder named cuda.
    words = re.sub(r"(?<!\S)(?!\S*/Modules/)\S*/\S*", "", error[0])
    subject = "CUDA" if re.search("cuda|nvcc", words, re.IGNORECASE) else ""
    subject = subject or ("HIP" if NAMES_ROCM.search(words) else "")
    place = (str(source / file), int(line) or None)
    finding = Finding(code, cause, f"{fix} {advice}", *place, subject=subject)
    return Failure(finding, log=result.log)
