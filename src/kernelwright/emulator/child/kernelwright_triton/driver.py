"""Has Triton choose its AMD driver, call the emulator's HIP, and keep what it compiles for reuse."""

from __future__ import annotations

import hashlib
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from . import run

# For pytest, which would show these wrappers as the place of Triton's errors.
__tracebackhide__ = True


def install() -> None:
    _import_torch_first(sys.modules["triton.runtime.driver"])
    _name_hip_by_soname(sys.modules["triton.backends.amd.driver"])
    _raise_hips_error(sys.modules["triton.backends.amd.driver"].HIPLauncher)
    _add_file_to_cache_key(sys.modules["triton.runtime.jit"].JITCallable)


def _import_torch_first(drivers: Any) -> None:
    """Until torch is imported, Triton 3.8 and later take an NVIDIA driver for an active one."""
    create = drivers._create_driver

    def create_driver() -> Any:
        import_module("torch")
        return create()

    drivers._create_driver = create_driver


def _name_hip_by_soname(amd: Any) -> None:
    """The soname finds the library that torch has loaded, whatever other ROCm is installed.

    Triton pastes it into C files, which it would compile again for the path of each run's folder.
    """
    find = amd._get_path_to_hip_runtime_dylib

    def find_hip() -> str:
        # A test may start another interpreter, whose torch has not got the device.
        is_emulated = run.has_device()
        return Path(run.SETTINGS["runtime"][1]).resolve().name if is_emulated else str(find())

    amd._get_path_to_hip_runtime_dylib = find_hip


def _raise_hips_error(launcher_type: Any) -> None:
    """If HIP rejects a launch, Triton still calls its hooks, which bury that in a SystemError."""
    launch = launcher_type.__call__

    def launch_plainly(*arguments: Any, **keywords: Any) -> Any:
        try:
            return launch(*arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__:
            cause = cause.__cause__
        raise cause

    launcher_type.__call__ = launch_plainly


def _add_file_to_cache_key(function_type: Any) -> None:
    """Otherwise a kernel that was copied or moved keeps the line table of its old file."""
    own_key = function_type.cache_key.fget

    def cache_key(function: Any) -> str:
        text = own_key(function) + function.fn.__code__.co_filename
        return hashlib.sha256(os.fsencode(text)).hexdigest()

    function_type.cache_key = property(cache_key)
