"""What is known about a build besides its output."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelwright.base.versions import Release

_STANDARD = re.compile(r"(?<![\w-])--?std[= ](?:c|gnu)\+\+\w\w")
_NO_HALF = r"(__(?:HIP|CUDA)_NO_(?:HALF|BFLOAT16)\w+)"
_SYSTEM_FOLDER = re.compile(r"-isystem[ =]?/usr/include/?(?![\w/.-])")


@dataclass(frozen=True)
class BuildFacts:
    """The defaults suit a log from another machine. The functions read files only when called."""

    # Whether kernelwright ran the build, so that its backend and its files are certain.
    is_ours: bool = False
    rocm: bool = False
    cross: bool = False
    is_cmake: bool = False
    # Whether torch is one that pip, uv or build installed for this build alone.
    is_isolated: bool = False
    # False for the cpu backend, which puts no GPU toolkit on the include path.
    has_toolkit: bool = True
    torch: Release | None = None
    # From the compiler's command: the last -std flag, any flag that moves /usr/include up the search
    # path, and whether device code is relocatable.
    standard: str = ""
    moves_libc: str = ""
    is_relocatable: bool = False
    # Whether any command had one of torch's __*_NO_HALF_* macros defined. None if none was seen.
    forbids_half: bool | None = None
    # The lines of one of the project's files, as the user wrote them.
    lines_of: Callable[[str], Sequence[str]] = lambda file: ()
    # A source that defines a `__device__` function or variable of this symbol's name.
    device_definer: Callable[[str], str | None] = lambda symbol: None
    empty_submodules: Callable[[], Sequence[str]] = tuple
    # None if the headers that would declare the name are not installed.
    hip_declares: Callable[[str], bool | None] = lambda name: None
    sdk_has_folder: Callable[[str], bool] = lambda name: False
    folder_of_header: Callable[[str], str | None] = lambda name: None
    torch_header_like: Callable[[str], str | None] = lambda name: None
    # Whether the project itself includes a header by this name, before hipify renames anything.
    is_written: Callable[[str], bool] = lambda name: True
    demangle: Callable[[Sequence[str]], list[str]] = list

    def with_command(self, command: str) -> BuildFacts:
        moved = _SYSTEM_FOLDER.search(command)
        defined, undefined = (set(re.findall(rf"-{way} ?{_NO_HALF}", command)) for way in "DU")
        return replace(
            self,
            standard="".join(_STANDARD.findall(command)[-1:]),
            moves_libc=moved[0] if moved else "",
            is_relocatable=bool(re.search(r"-fgpu-rdc|-rdc[= ]true", command)),
            forbids_half=self.forbids_half or bool(defined - undefined),
        )
