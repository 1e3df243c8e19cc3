"""Runs the script that the request names, and reports how it ended."""

from __future__ import annotations

import gc
import json
import os
import runpy
import sys
import traceback
from pathlib import Path

from .answers import Finished, answer
from .confine import confine
from .coverage import Coverage
from .events import audit
from .fake_backend import keep_tensors_on_the_cpu, set_machine, set_versions
from .fake_triton import fake_triton
from .footprint import Footprint
from .intercept import intercept, lines_in
from .overlay import lay_over
from .watch import Watch


def main() -> None:
    request = json.loads(sys.argv[1])
    script = request["script"]
    # Searching torch's modules for garbage, also at exit, would add half to the time.
    gc.disable()
    set_versions(request["backend"], request["version"], request["rocm"])
    set_machine(request)
    overlay, last_line = os.environ.pop("_KERNELWRIGHT_OVERLAY", None), request["last_line"]
    if overlay:
        lay_over(Path(overlay))
    loaded: list[object] = []
    watch = Watch(Path(request["root"]))
    intercept(loaded, watch, script)
    if request["has_gpu"]:
        fake_triton(on_launch=lambda: loaded.append(None))
    gc.freeze()
    gc.enable()
    is_setup = script.endswith("setup.py") and not last_line
    if request["has_gpu"] and not is_setup:
        keep_tensors_on_the_cpu()
    sys.argv = [script, "build_ext"] if is_setup else [script]
    sys.path[:] = [str(Path(script).parent), *filter(None, sys.path[1:])]
    watch.start()
    sys.addaudithook(audit)
    footprint = Footprint()
    coverage = Coverage(watch.is_own, script, last_line)
    may_cache = is_setup or last_line
    if may_cache:
        footprint.start()
    if overlay:
        coverage.start()
    if request["is_confined"]:
        confine(watch.is_own)
    stopped = []
    try:
        runpy.run_path(script, run_name=Path(script).stem if last_line else "__main__")
    except (Finished, Exception, SystemExit) as error:
        lines = lines_in(script, traceback.extract_tb(error.__traceback__))
        # Code after a `load` or a launch may fail only because nothing was built, or has run.
        if isinstance(error, Finished) or (loaded and not is_setup):
            stopped = lines
        elif not isinstance(error, SystemExit) or error.code:
            line = lines[-1] if lines else getattr(error, "lineno", None)
            stack = watch.own_lines(traceback.walk_tb(error.__traceback__))[::-1]
            text = f"{type(error).__name__}: {error}"
            answer({"kind": "error", "text": text, "line": line, "stack": stack})
    if may_cache:
        footprint.report()
    answer({"kind": "seen", "stopped": stopped, "reached": list(coverage.reached), **watch.seen()})
