"""Says why CMake did not configure a project."""

from __future__ import annotations

import re
from pathlib import Path

from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.project.model import NAME_THE_SOURCES
from kernelwright.results import Result

_ERROR = re.compile(r"^CMake Error.*\n(?:(?: .*|Call Stack.*)?\n){0,100}", re.MULTILINE)
_PLACE = re.compile(r"^(?:CMake Error at| ) (\S.*):(\d+)(?: \(\w+\))?:?$", re.MULTILINE)
_ABSENT_PACKAGE = re.compile(r'Could NOT find (\w+)|configuration file provided by "(\w+)"')
_LONGEST = 400


def configure_failure(result: Result, source: Path) -> Failure:
    """The finding's file is absolute."""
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
        code, fix = Code.MISSING_SDK_PART, f"Install {package[1] or package[2]}."
    shown = text if len(text) < _LONGEST else text[:_LONGEST].rpartition(" ")[0] + " ..."
    cause = f"CMake did not configure the project: {shown}"
    finding = Finding(code, cause, f"{fix} {advice}", str(source / file), int(line) or None)
    return Failure(finding, log=result.log)
