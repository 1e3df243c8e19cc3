"""Runs a setup.py or build.py as if on a machine of the chosen backend, and notes what it builds."""

from __future__ import annotations

import inspect
import json
import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

EXTENSION_FIELDS = (
    *("name", "sources", "include_dirs", "define_macros", "undef_macros", "libraries"),
    *("library_dirs", "extra_compile_args", "extra_link_args", "extra_objects", "py_limited_api"),
    *("runtime_library_dirs", "dlink", "dlink_libraries"),
)


class Finished(BaseException):
    """Stops the script once it has declared everything that it builds."""


class NotBuilt:
    """Stands for the module that `load` would return. Using it ends the script."""

    def __getattr__(self, name: str) -> Any:
        raise Finished


def answer(value: object) -> None:
    print(
        "\nkernelwright-answer",
        json.dumps(value, default=os.fspath),
        file=sys.__stdout__,
        flush=True,
    )


class Watch:
    """Notes what the script looks at, since its answer may depend on that."""

    def __init__(self, root: Path) -> None:
        self.root = f"{root}/"
        self.variables: dict[str, None] = {}
        self.gpu_calls: dict[str, None] = {}
        self.opened: dict[str, None] = {}
        self.ran_a_program = False

    def start(self) -> None:
        import torch

        variables = type(os.environ)
        look_up = variables.__getitem__

        def watched(environment: Any, name: Any) -> Any:
            if self.is_called_by_project():
                self.variables[os.fsdecode(name)] = None
            return look_up(environment, name)

        variables.__getitem__ = watched  # type: ignore[method-assign]
        for name in (
            "is_available",
            "device_count",
            "get_device_capability",
            "get_device_properties",
        ):
            vars(torch.cuda)[name] = partial(self.call, name, vars(torch.cuda)[name])
        sys.addaudithook(self.audit)

    def call(self, name: str, function: Any, /, *given: Any, **options: Any) -> Any:
        if self.is_called_by_project():
            self.gpu_calls[name] = None
        return function(*given, **options)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self.opened[os.path.abspath(os.fsdecode(arguments[0]))] = None  # noqa: PTH100
        self.ran_a_program |= event in (
            "subprocess.Popen",
            "os.system",
            "os.posix_spawn",
            "os.fork",
        )

    def is_called_by_project(self) -> bool:
        """Whether the caller, past `os.getenv` and `get`, is the project's and not a library."""
        frame: Any = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        file = frame.f_code.co_filename
        return bool(file.startswith(self.root) and "site-packages" not in file)

    def report(self) -> None:
        files = [name for name in list(self.opened) if "/site-packages/" not in name]
        answer(
            {
                "kind": "seen",
                "variables": list(self.variables),
                "gpu_calls": list(self.gpu_calls),
                "opened": list(map(os.path.realpath, files)),
                "ran_a_program": self.ran_a_program,
            }
        )


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def set_versions(backend: str, version: str, rocm: Sequence[int] | None) -> None:
    """`version` is HIP's or CUDA's. `rocm` is ROCm's own, where that is known."""
    import torch
    from torch.torch_version import TorchVersion
    from torch.utils import cpp_extension

    is_rocm, is_cuda = backend == "rocm", backend == "cuda"
    major, minor = rocm or numbers(version)
    tag = f"rocm{major}.{minor}" if is_rocm else f"cu{major}{minor}" if is_cuda else "cpu"
    own = torch.__version__.partition("+")[0]
    vars(torch)["__version__"] = TorchVersion(f"{own}+{tag}")
    vars(torch.version).update(hip=version if is_rocm else None, cuda=version if is_cuda else None)
    if numbers(own) >= (2, 10):
        vars(torch.version)["rocm"] = f"{major}.{minor}.0" if is_rocm else None
    hip = numbers(version) if is_rocm else None
    if numbers(own) >= (2, 15):
        vars(cpp_extension).update(HIP_VERSION=hip, ROCM_VERSION=hip and (major, minor))
    else:
        vars(cpp_extension)["ROCM_VERSION"] = hip


def pose_as(backend: str, home: str | None, arch: str, has_gpu: bool) -> None:
    """Set what build scripts look at to tell the backends apart."""
    import torch
    from torch.utils import cpp_extension

    is_rocm, is_cuda = backend == "rocm", backend == "cuda"
    vars(cpp_extension).update(
        IS_HIP_EXTENSION=is_rocm,
        ROCM_HOME=home if is_rocm else None,
        HIP_HOME=f"{home}/hip" if is_rocm else None,
        CUDA_HOME=home if is_cuda else None,
    )
    capability = (9, 4) if is_rocm else (8, 0)
    gpu = SimpleNamespace(name=arch, gcnArchName=arch, major=capability[0], minor=capability[1])
    vars(torch.cuda).update(
        is_available=lambda: has_gpu,
        device_count=lambda: int(has_gpu),
        current_device=lambda: 0,
        get_arch_list=lambda: [arch],
        get_device_capability=lambda *_, **__: capability,
        get_device_name=lambda *_, **__: arch,
        get_device_properties=lambda *_, **__: gpu,
    )


def file_suffix(extension: Any, commands: dict[str, Any]) -> str:
    """What setuptools would put after the module's name. Some packages load the file by name."""
    import setuptools

    # torch keeps this option inside the command's class, which may be any subclass of the script's.
    with suppress(Exception):
        if commands["build_ext"](setuptools.Distribution()).no_python_abi_suffix:
            return ".so"
    return ".abi3.so" if getattr(extension, "py_limited_api", False) else EXTENSION_SUFFIXES[0]


def intercept(loaded: list[object]) -> None:
    """Replace whatever would compile, or run hipify on the project's own files."""
    import setuptools
    import torch
    from torch.utils import cpp_extension

    # Which of a script's flags take effect depends on torch's version.
    version = {"torch": str(torch.__version__)}

    def declare(kind: str) -> Any:
        def extension(name: str, sources: Any, *more: Any, **options: Any) -> Any:
            libraries = options.pop("dlink_libraries", None)
            dlink = bool(options.pop("dlink", False) or libraries)
            made = setuptools.Extension(name, [os.fspath(s) for s in sources], *more, **options)
            vars(made)["kind"] = kind
            if kind == "gpu":
                vars(made).update(dlink=dlink, dlink_libraries=libraries)
            return made

        return extension

    def setup(**options: Any) -> None:
        for extension in options.get("ext_modules") or ():
            fields = {field: getattr(extension, field, None) for field in EXTENSION_FIELDS}
            fields["package_dir"] = options.get("package_dir") or {}
            fields["suffix"] = file_suffix(extension, options.get("cmdclass") or {})
            answer({"kind": getattr(extension, "kind", "other"), **fields, **version})
        raise Finished

    signature = inspect.signature(cpp_extension.load)

    def load(is_ours: bool, /, *given: Any, **options: Any) -> NotBuilt:
        line = sys._getframe(1).f_lineno
        call = {"kind": "load", "cwd": Path.cwd(), "line": line, "is_ours": is_ours}
        loaded.append(call)
        answer(call | version | signature.bind(*given, **options).arguments)
        return NotBuilt()

    def load_inline(*_: Any, **__: Any) -> NotBuilt:
        answer({"kind": "inline"})
        return NotBuilt()

    vars(cpp_extension).update(
        CUDAExtension=declare("gpu"),
        CppExtension=declare("cpu"),
        load=partial(load, False),
        load_inline=load_inline,
    )
    vars(setuptools)["setup"] = vars(__import__("distutils.core").core)["setup"] = setup
    sys.modules["kernelwright"] = ModuleType("kernelwright")
    vars(sys.modules["kernelwright"])["load"] = partial(load, True)


def main() -> None:
    request = json.loads(sys.argv[1])
    script = request["script"]
    set_versions(request["backend"], request["version"], request["rocm"])
    pose_as(request["backend"], request["home"], request["arch"], request["has_gpu"])
    loaded: list[object] = []
    intercept(loaded)
    sys.argv = [script, "build_ext"] if script.endswith("setup.py") else [script]
    sys.path[0] = str(Path(script).parent)
    watch = Watch(Path(script).parent)
    watch.start()
    try:
        runpy.run_path(script, run_name="__main__")
    except Finished:
        pass
    except (Exception, SystemExit) as error:
        # Code after a `load` may fail only because no library was built, or there is no GPU.
        follows_a_load = loaded and not script.endswith("setup.py")
        if not follows_a_load and (not isinstance(error, SystemExit) or error.code):
            lines = [
                f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == script
            ]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            answer({"kind": "error", "text": f"{type(error).__name__}: {error}", "line": line})
    watch.report()


if __name__ == "__main__":
    main()
