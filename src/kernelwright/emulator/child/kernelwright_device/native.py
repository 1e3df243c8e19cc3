"""The device's C++ library, and the HIP runtime that it brings with it."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, NoReturn

# This package is imported through a link in the folder that emulator/run_folder.py makes.
SETTINGS = json.loads((Path(__file__).parents[2] / "torch.json").read_bytes())
TORCH_FOLDER = Path(SETTINGS["torch"])
IS_CUDA_BUILD = (TORCH_FOLDER / "lib/libtorch_cuda.so").exists()


@cache
def library() -> ctypes.CDLL:
    # By their paths, since the process may have been started without LD_LIBRARY_PATH.
    # Global, as a ROCm torch loads them: an extension may call hipBLAS and not link with it.
    for path in SETTINGS["runtime"]:
        ctypes.CDLL(path, os.RTLD_GLOBAL)
    # Global, so that extensions bind to its functions, and not to those of a CUDA build of torch.
    loaded = ctypes.CDLL(SETTINGS["library"], os.RTLD_GLOBAL)
    loaded.emulated_device_install.restype = ctypes.c_char_p
    loaded.emulated_device_properties.restype = ctypes.c_char_p
    return loaded


def install(_: object) -> None:
    """Register the device. It must be done after torch's libraries load, and before they are used."""
    if IS_CUDA_BUILD:
        # Whatever still reaches NVIDIA's runtime must fail, and not hand host memory to a real GPU.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # From 2.12 on, torch may put Triton kernels in place of some of its own.
    os.environ["TORCH_DISABLE_NATIVE_JIT"] = "1"
    try:
        # In this order, a CUDA build's libraries stay bound to each other.
        ctypes.CDLL(str(TORCH_FOLDER / "lib/libtorch.so"))
        library()
    except OSError as error:
        refuse(f"a device that loads in this torch ({error})", "emulator-failed")
    library().emulated_device_read_lists(SETTINGS["lists"].encode())
    if reason := library().emulated_device_install():
        what = f"a device that works in this torch ({reason.decode(errors='replace')})"
        refuse(what, "emulator-failed")


def record(code: str, message: str) -> None:
    append_record(json.dumps({"kind": "fault", "code": code, "message": message}))


def append_record(line: str) -> None:
    try:
        with Path(SETTINGS["records"]).open("a", encoding="utf-8") as file:
            file.write(line + "\n")
    except OSError:
        Path(SETTINGS["none_lost"]).unlink(missing_ok=True)
        raise


def refuse(what: str, code: str = "not-emulated") -> NoReturn:
    """Record that the emulator lacks this, so that the exception is not blamed on the project."""
    record(code, f"the emulator lacks {what}")
    raise NotImplementedError(f"The emulator lacks {what}.")


def lacking(what: str) -> Any:
    """A stand-in for a function or a class, which refuses to be called."""
    return type("Lacking", (), {"__new__": lambda *_, **__: refuse(what)})


def refuse_if(owner: Any, name: str, what: str, needs_it: Callable[..., bool]) -> None:
    """Have a function of `owner` refuse those calls whose arguments satisfy `needs_it`."""
    original = getattr(owner, name)

    @wraps(original)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if needs_it(*arguments, **keywords):
            refuse(what)
        return original(*arguments, **keywords)

    setattr(owner, name, checked)


def call_hip(function: str, *arguments: object) -> None:
    if error := getattr(library(), function)(*arguments):
        # Cleared, or the project's next launch check would report it again.
        library().hipGetLastError()
        describe = library().hipGetErrorString
        describe.restype = ctypes.c_char_p
        raise RuntimeError(f"HIP error: {describe(error).decode()}")
