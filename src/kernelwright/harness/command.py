"""Starts a command with the built libraries, and builds what it loads."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Artifact
from kernelwright.base.files import remove
from kernelwright.base.process import SITECUSTOMIZE, ExtraTime, prepend
from kernelwright.base.progress import Update
from kernelwright.base.results import Result
from kernelwright.base.stamps import digest
from kernelwright.base.text import GrowingFile
from kernelwright.base.typed_json import to_json
from kernelwright.devices.choose import LIBRARY_VARIABLE
from kernelwright.harness.libraries import LAUNCHED_VARIABLE
from kernelwright.harness.loads import Loads
from kernelwright.harness.packages import Imports, lay_out

_PLUGIN = Path(__file__).with_name("child")


def tests_folder(loads: Loads) -> Path:
    """It keeps the files of pytest and other tools from one run to the next."""
    context = loads.context
    return context.build_dir / f"tests-{loads.backend}-{digest(context.root, context.python)[:8]}"


def run_command(argv: Sequence[object], loads: Loads, folder: Path, log: Path | None) -> Result:
    """With no log, it gets the user's terminal and has no time limit.

    `folder` gets the packages, and in `traces/` what the command's Pythons report.
    """
    context, device, built = loads.context, loads.device, loads.libraries.built
    imports = lay_out(built, loads.libraries.python_only, context.root, folder / "packages")
    imports.build_folder = f"{context.build_dir.resolve()}/"
    imports.watches_python_kernels = loads.libraries.has_python_kernels and not device.emulator
    traces = folder / "traces"
    remove(traces)
    (traces / "loads").mkdir(parents=True)
    artifacts = [artifact for _, artifact in built]
    env = _environment(context.python, imports, artifacts, tests_folder(loads), traces)
    output, clock = log and GrowingFile(log), ExtraTime(traces / "extra-time")

    def tick() -> None:
        for line in output.new_lines() if output else ():
            context.progress(Update("running the tests", line.decode(errors="replace").rstrip()))
        for request in sorted(traces.glob("loads/*.request")):
            with clock.stopped():
                loads.answer(request, imports)

    with loads.cleanup:
        return device.run(
            argv,
            limit=context.limits.compile if log else math.inf,
            cwd=context.root,
            env=env,
            log=log,
            tick=tick,
            extra_time=clock.path,
            is_interactive=not log,
        )


def has_launched(result: Result, loads: Loads, folder: Path) -> bool:
    """Whether the command that `run_command` has just run launched a kernel of a library."""
    if result.emulation:
        return bool(result.emulation.kernels)
    # Without the object that watches for them, a real GPU's launches leave no trace.
    return (folder / "traces/launched").exists() or not loads.libraries.is_watched


def has_launched_from_python(result: Result, folder: Path) -> bool:
    """The same for a kernel that Python has compiled."""
    if result.emulation:
        return bool(result.emulation.module_kernels)
    return (folder / "traces/launched-from-python").exists()


def _environment(
    python: Path, imports: Imports, libraries: Sequence[Artifact], folder: Path, traces: Path
) -> process.Environment:
    own_options = shlex.join(["-o", f"cache_dir={folder / 'pytest-cache'}"])
    plugins = filter(None, [os.environ.get("PYTEST_PLUGINS"), "kernelwright_tests.plugin"])
    with_kernels = max(libraries, key=lambda each: bool(each.archs), default=None)
    search = [SITECUSTOMIZE, _PLUGIN, imports.folder, *dict.fromkeys(imports.search)]
    return {
        LIBRARY_VARIABLE: str(with_kernels.path) if with_kernels else None,
        LAUNCHED_VARIABLE: str(traces / "launched"),
        "_KERNELWRIGHT_TRACES": str(traces),
        "_KERNELWRIGHT_IMPORTS": to_json(imports),
        # `python` and `pytest` in a command are those of the torch that was built for.
        "PATH": prepend(os.environ.get("PATH"), python.parent),
        "PYTHONPATH": prepend(os.environ.get("PYTHONPATH"), *search),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_PLUGINS": ",".join(plugins),
        # Set if a test under another test.run started us. Nothing would then be counted.
        **{f"_KERNELWRIGHT_{name}": None for name in ("FIRST", "LOADED", "TESTING")},
        # Tests inside a package are imported from its copy.
        "PY_IGNORE_IMPORTMISMATCH": "1",
        # Each of these tools would write into the source tree.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": f"{own_options} {os.environ.get('PYTEST_ADDOPTS', '')}",
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis"),
        "COVERAGE_FILE": os.environ.get("COVERAGE_FILE") or str(folder / "coverage"),
    }
