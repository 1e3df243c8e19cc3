"""Ports a build script in this process, with a torch that is quick to import."""

import sys
from pathlib import Path

from kernelwright.port.scripts.port import port_scripts
from kernelwright.port.tree import Tree
from kernelwright.project.script.evaluate import evaluate_script

# The real torch and setuptools are slow to import, and one port runs a script up to a dozen times.
SMALL_PACKAGES = {
    "torch/__init__.py": """\
from contextlib import nullcontext
from types import SimpleNamespace as Names
__version__, version, cuda = "2.13.0", Names(), Names()
backends = Names(mps=Names(is_available=lambda: False))
overrides = Names(TorchFunctionMode=nullcontext)
""",
    "torch/torch_version.py": "TorchVersion = str\n",
    "torch/utils/cpp_extension.py": """\
BuildExtension = load_inline = None
def load(name, sources, extra_cflags=None, extra_cuda_cflags=None, extra_ldflags=None): ...
""",
    "setuptools/__init__.py": """\
import sys
from types import SimpleNamespace as Names
sys.modules["distutils"] = sys.modules["distutils.core"] = core = sys.modules[__name__]
def Extension(name, sources, **options):
    return Names(name=name, sources=sources, **options)
""",
}


def run_script(script, backend, trial=None, archs=(), root=None):
    python = Path(sys.executable)
    return evaluate_script(
        script, backend, None, archs, python, 60, has_gpu=True, root=root, trial=trial
    )


def port_files(project, files, torch=(2, 13)):
    """A setup.py among them describes the project."""
    root, runs = project.write({"a.cu": "", **files}).root, {}

    def run_once(script, backend, trial):
        key = script, backend, trial.key
        if key not in runs:
            runs[key] = run_script(script, backend, trial, root=root)
        return runs[key]

    main = root / "setup.py" if "setup.py" in files else None
    return port_scripts(Tree(root), main, [root / name for name in files], torch, run_once)
