"""Builds what the tests `load`, while they wait. `child/kernelwright_tests/loader.py` asks for it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Check, Finding, problem
from kernelwright.base.errors import Failure, StageEnded
from kernelwright.base.files import link, write_atomically
from kernelwright.base.stamps import checksum, digest
from kernelwright.builder.mirror import includes
from kernelwright.builder.plan import missing_sources
from kernelwright.builder.target import COMPILER_VARIABLES
from kernelwright.building.compile import Job
from kernelwright.building.jobs import run_job
from kernelwright.building.targets import target_for
from kernelwright.context import seen_loads
from kernelwright.context.auto import extension_backend
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures, failed_check, timed
from kernelwright.context.projects import request_for
from kernelwright.devices.choose import Device
from kernelwright.emulator.errors import NotEmulated
from kernelwright.harness.libraries import Libraries
from kernelwright.harness.packages import Imports
from kernelwright.knowledge.backends import Backend
from kernelwright.project.model import Extension, identifier
from kernelwright.project.read import with_settings
from kernelwright.project.script.declarations import build_directory_of, extension_from, module_name
from kernelwright.project.script.findings import declaration_faults

Call = Mapping[str, Any]
# A module's name, and a digest of what it is made from.
_Version = tuple[str, str]


@dataclass(frozen=True)
class Loads:
    context: Context
    backend: Backend
    device: Device
    libraries: Libraries
    # Of every build. A test may catch the error of one that failed, and fall back on other code.
    checks: dict[object, Check] = field(default_factory=dict)
    # Undoes what was put outside the build folder, when the tests end.
    cleanup: ExitStack = field(default_factory=ExitStack)
    # No two versions share a build, since different processes may want both at once.
    _build_names: dict[_Version, str] = field(default_factory=dict)
    _failures: dict[_Version, StageEnded] = field(default_factory=dict)
    # The content of each library when it was first given to a test.
    _contents: dict[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The calls of a build script need not be built twice.
        for extension, _ in self.libraries.built:
            state = _state_of(extension) if extension.module and not extension.placement else ""
            self._build_names[extension.module or extension.name, state] = extension.name

    def answer(self, path: Path, imports: Imports) -> None:
        """Reply to the request in this file."""
        request = json.loads(path.read_bytes())
        path.unlink()
        call = {**imports.in_project(request["call"]), "torch": self.context.torch().version}
        versions = request["versions"]
        previous = _set_variables(request["variables"])
        try:
            module, library = self._load(call, versions)
            self._link_as_torch_would(call, module, library)
            reply = {"module": module, "library": str(library), "versions": versions}
        except StageEnded as ended:
            reply = {"error": _error(call["name"], map(self.context.at_origins, ended.checks))}
        finally:
            _set_variables(previous)
        write_atomically(path.with_suffix(".reply"), json.dumps(reply))

    def with_import_advice(self, finding: Finding) -> Finding:
        """For a test that fails to import by its name a module that it has just loaded."""
        loaded = (module for module, _ in self._build_names.keys() - self._failures.keys())
        if not any(finding.cause.endswith(f"No module named '{name}'") for name in loaded):
            return finding
        fix = (
            "Use the module that `load` returns. With pybind11 3, loading one no longer puts it in "
            "`sys.modules`, on CUDA either."
        )
        return replace(finding, fix=fix)

    def _load(self, call: Call, versions: list[str]) -> tuple[str, Path]:
        """The module's name and its library. Raises StageEnded if it does not build."""
        try:
            state = _state_of(self._checked(call))
        except (Failure, OSError) as error:
            raise StageEnded(*self._keep([failed_check(self._id(call["name"]), error)])) from None
        # The scan foresees most changes. After any other, the library differs from the one loaded.
        for is_new in (False, True):
            module = module_name(call["name"], versions, state, is_new=is_new)
            library = self._library(call, (module, state))
            content = checksum(library)
            if self._contents.setdefault(library, content) == content:
                break
        return module, library

    def _link_as_torch_would(self, call: Call, module: str, library: Path) -> None:
        """A loader may open the library in its `build_directory`. A later, real run must not find it."""
        folder = None if call["is_ours"] else build_directory_of(call, self.context.root)
        if folder and os.access(folder, os.W_OK):
            path = folder / f"{identifier(module)}.so"
            is_ours = path.is_symlink() and path.readlink().is_relative_to(self.context.build_dir)
            if is_ours or not os.path.lexists(path):
                link(path, library)
                self.cleanup.callback(path.unlink, missing_ok=True)

    def _checked(self, call: Call) -> Extension:
        """An error in the call fails the run, but the build goes on, so that one run shows every error."""
        extension, flags = extension_from(call, self.context.root, self.backend)
        if faults := list(declaration_faults(call, extension, flags, self.backend)):
            self._keep([problem(f"{self._id(extension.name)}:call", faults)])
        if missing := missing_sources(extension):
            raise Failure(missing[0])
        return self._with_settings(extension)

    def _library(self, call: Call, version: _Version) -> Path:
        if version not in self._failures:
            name = self._build_name(call, version)
            checks = self._keep(catch_failures(self._id(name), self._build(call, version[0], name)))
            if not (failed := [check for check in checks if check.failed]):
                return checks[-1].artifacts[0].path
            self._failures[version] = StageEnded(*failed)
        raise self._failures[version]

    def _build_name(self, call: Call, version: _Version) -> str:
        """The module's name if that is free, or else one that its flags will have in the next run too."""
        if version not in self._build_names:
            plain = identifier(version[0])
            flags = digest(call["extra_cflags"], call["extra_cuda_cflags"])[:4]
            names = chain([plain], (f"{plain}_{flags}{number or ''}" for number in count()))
            taken = set(self._build_names.values())
            self._build_names[version] = next(name for name in names if name not in taken)
        return self._build_names[version]

    def _build(self, call: Call, module: str, name: str) -> Iterator[Check]:
        context, named = self.context, {**call, "name": module, "build_name": name}
        extension = context.loaded(
            self._with_settings(extension_from(named, context.root, self.backend)[0])
        )
        is_own = call["is_called_by_project"] or any(map(extension.is_own, extension.sources))
        if is_own:
            seen_loads.remember(context, named, extension)
        backend = extension_backend(extension, self.backend)
        target = target_for(context, backend, extension.archs)
        job = Job(context, extension, target, f"{self.backend}:{name}", is_first=False)
        build = partial(self.libraries.build, is_own=is_own)
        for check in run_job(job, build):
            yield check
            if check.artifacts and self.device.emulator:
                try:
                    self.device.emulator.require(check.artifacts[0].path)
                except NotEmulated as error:
                    yield problem(job.id("run"), [error.finding])

    def _with_settings(self, extension: Extension) -> Extension:
        return with_settings(extension, request_for(self.context, self.backend), is_alone=False)

    def _id(self, name: str) -> str:
        return f"{self.context.stage}:{self.backend}:{name}"

    def _keep(self, checks: Iterable[Check]) -> list[Check]:
        # They are shown only when the tests end, too late to be timed then.
        made = list(timed(checks))
        for check in made:
            self.checks.setdefault((check.id, check.findings), check)
        return made


def _state_of(extension: Extension) -> str:
    variables = list(map(os.environ.get, COMPILER_VARIABLES))
    return digest(repr(extension), includes.scan(extension).digest(), variables)


def _set_variables(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """None unsets one. Returns the previous values."""
    previous = {name: os.environ.pop(name, None) for name in values}
    os.environ.update({name: value for name, value in values.items() if value is not None})
    return previous


def _error(name: str, checks: Iterable[Check]) -> str:
    findings = (finding for check in checks for finding in check.findings)
    lines = (f"{each.location or name}: [{each.code}] {each.cause}" for each in findings)
    return "\n".join([f"Error building extension '{name}':", *lines])
