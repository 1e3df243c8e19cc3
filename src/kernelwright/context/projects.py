"""Reads the run's project, with the run's torch and toolchains."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelwright.base.errors import Failure, NoProject
from kernelwright.base.text import read_text
from kernelwright.context import cmake
from kernelwright.context.archs import archs_for_script
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import Backend
from kernelwright.project import read
from kernelwright.project.cmake_run import CMakeCall, Configured
from kernelwright.project.model import Project, PythonOnly
from kernelwright.project.reader import ReadRequest
from kernelwright.project.script.evaluate import evaluate_script
from kernelwright.project.script_run import ScriptRun


def read_project(context: Context, backend: Backend) -> Project:
    project = read.read_project(request_for(context, backend))
    # CMake's run is a `script` too, but declares nothing.
    may_load = project.script and project.script.declared
    extensions = (
        context.loaded(each) if may_load and not each.placement else each
        for each in project.extensions
    )
    return replace(project, extensions=tuple(extensions))


def python_only_project(context: Context, backend: Backend) -> PythonOnly | None:
    """None for a project with an extension, and for one that cannot be read: its build says why."""
    with suppress(Failure, NoProject, OSError):
        return read_project(context, backend).python_only
    return None


def request_for(context: Context, backend: Backend) -> ReadRequest:
    return ReadRequest(
        context.root,
        context.settings.config,
        backend,
        partial(run_script, context),
        partial(_configure, context),
        lambda: context.once("scikit-build", lambda: cmake.scikit_build_settings(context)),
        context.python_kernels,
        context.settings.script,
    )


def run_script(context: Context, script: Path, backend: Backend, has_gpu: bool) -> ScriptRun:
    trial = context.trial

    def evaluate() -> ScriptRun:
        python, toolkit = context.torch().python, None
        if backend.is_gpu:
            with suppress(Failure):
                toolkit = context.toolchain(backend)
        archs, limit, root = archs_for_script(context, backend), context.limits.probe, context.root
        return evaluate_script(
            script, backend, toolkit, archs, python, limit, has_gpu=has_gpu, root=root, trial=trial
        )

    key = script, backend, has_gpu, read_text(script), trial and trial.key
    return context.once(key, evaluate)


def _configure(context: Context, call: CMakeCall, backend: Backend) -> Configured:
    return context.once((call, backend), lambda: cmake.configure_for(context, call, backend))
