"""What is known of a build beyond its output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Knowledge:
    """The defaults suit a log from another machine."""

    # Whether we planned the build, so that its backend and its files are certain.
    is_ours: bool = False
    rocm: bool = False
    cross: bool = False
    # False for the cpu backend, which puts no GPU toolkit on the include path.
    has_toolkit: bool = True
    hip_declares: Callable[[str], bool] = lambda name: True
    sdk_has_folder: Callable[[str], bool] = lambda name: False
    folder_of_header: Callable[[str], str | None] = lambda name: None
    torch_header_like: Callable[[str], str | None] = lambda name: None
    # Whether the project includes a header by this very name, and not by one that hipify changed.
    is_written: Callable[[str], bool] = lambda name: True
    demangle: Callable[[Sequence[str]], list[str]] = list
