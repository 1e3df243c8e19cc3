"""The text of small kernels, modules and stages."""

import textwrap

NOXFILE = "from kernelwright.matrix import add_sessions\n\nadd_sessions(__file__)\n"
KERNEL = "#include <cuda_runtime.h>\n__global__ void NAME(float* x) { x[threadIdx.x] *= 2; }\n"

# Python's headers alone compile in a fraction of the time that torch's take.
MODULE = """
#include <Python.h>
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
extern "C" int answer() { return 42; }
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "module"};
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", answer());
  return module;
}
"""


def kernel(name="twice"):
    return KERNEL.replace("NAME", name)


def stage_file(body, parameters=""):
    """A tasks.py with the stage check.mine, which is part of everything. `body` starts at line 9."""
    return f"""\
import os, sys, time
from pathlib import Path

from kernelwright import Check, Finding, stage
from kernelwright.tasks import collect, namespace

@stage("check.mine", part_of=("doctor", "matrix", "prepush"))
def mine(run{parameters}):
{textwrap.indent(textwrap.dedent(body), "    ")}
"""
