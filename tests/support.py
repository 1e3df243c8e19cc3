"""Small projects on disk, and the tool run on them as a user would run it."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import textwrap
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest

from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects

REPOSITORY = Path(__file__).resolve().parent.parent
# `python -m kernelwright`, made to say so if the task process imports torch. `finish` looks for that.
_WATCHED = """
import atexit, runpy, sys
atexit.register(lambda: "torch" in sys.modules and print("imported torch", file=sys.stderr))
runpy.run_module("kernelwright", run_name="__main__", alter_sys=True)
"""
TOOL = [sys.executable, "-c", _WATCHED]
INVOKE = [sys.executable, "-m", "invoke"]
_ONE_GPU = """
cuda.is_available, cuda.device_count = lambda: True, lambda: 1
cuda.get_device_properties = lambda _: type("Gpu", (), dict(name="A GPU", gcnArchName="ARCH:xnack-"))
"""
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


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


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


@dataclass(frozen=True)
class Run:
    code: int
    stdout: str
    stderr: str
    report: dict | None

    def __repr__(self):
        return f"exit {self.code}\n{self.output}"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def statuses(self):
        return {check["id"]: check["status"] for check in self.report["checks"]}

    @property
    def findings(self):
        return [finding for check in self.report["checks"] for finding in check["findings"]]

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    @property
    def places(self):
        return [(finding["code"], finding["file"], finding["line"]) for finding in self.findings]

    @property
    def compiled(self):
        assert self.code == 0, self
        return sorted(f for c in self.report["checks"] for f in c["data"].get("compiled", ()))

    @property
    def library(self):
        assert self.code == 0, self
        return Path(self.report["artifacts"][0]["path"])

    def check(self, check_id):
        assert check_id in self.statuses, self
        return next(check for check in self.report["checks"] if check["id"] == check_id)


@dataclass
class Project:
    root: Path
    env: dict = field(default_factory=dict)

    def write(self, files):
        write_files(self.root, files)
        return self

    def configure(self, text):
        return self.write({"pyproject.toml": f"[tool.kernelwright]\n{text}\n"})

    def start(self, *words, program=TOOL, **env):
        variables = {**os.environ, **self.env, **{k: str(v) for k, v in env.items()}}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace"}
        return subprocess.Popen([*program, *map(str, words)], cwd=self.root, env=variables, **pipes)

    def run(self, *words, **env):
        report = self.root.parent / f"report-{os.urandom(4).hex()}.json"
        asked = () if "--report" in words else ("--report", report)
        return finish(self.start(*words, *asked, **env), report)

    def python(self, *words, **env):
        return finish(self.start(*words, program=[sys.executable], **env))

    def invoke(self, *words, **env):
        return self.run(*words, program=INVOKE, **env)


class Clone:
    def __init__(self, project):
        self.project = project

    @classmethod
    def create(cls, project, remote, files):
        """A clone of a bare repository that holds `files`, with the hook installed."""
        clone = cls(project)
        clone.git("init", "-q", "--bare", remote)
        clone.git("init", "-q", "-b", "main")
        clone.git("remote", "add", "origin", remote)
        clone.commit(files)
        clone.push()
        assert project.run("hooks.install", GIT_CONFIG_GLOBAL="/dev/null").code == 0
        return clone

    def git(self, *words, check=True, cwd=None, **env):
        # No venv is active for the hook.
        variables = {**os.environ, "PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": "/dev/null", **env}
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(command, cwd=cwd or self.project.root, env=variables, **pipes)
        assert not (check and result.returncode), result.stdout
        return result

    def commit(self, files):
        self.project.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def push(self, *refs, **options):
        return self.git("push", "origin", *(refs or ["main"]), **options)


def finish(child, report=None):
    try:
        stdout, stderr = child.communicate(timeout=1200)
    finally:
        child.kill()
    assert "Traceback" not in stderr, stderr
    assert "imported torch" not in stderr, "the task process must never import torch"
    assert "a bug in kernelwright" not in stdout + stderr, stdout + stderr
    document = json.loads(report.read_text()) if report and report.exists() else None
    return Run(child.returncode, stdout, stderr, document)


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def script(path, text):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def faulty_compiler(path, action):
    """A C++ compiler that does `action` when asked to compile, and is otherwise the real one."""
    return script(path, f'case "$*" in *" -c "*) {action};; esac\nexec c++ "$@"')


def without_root():
    """The tool's command, for a user to whom permissions apply."""
    if os.getuid():
        return TOOL
    if subprocess.run(["unshare", "--map-user=54321", "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    return ["unshare", "--map-user=54321", *TOOL]


def value_in(library):
    """What a library's `value()` returns. Another process asks, since none can be unloaded."""
    ask = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).value())"
    return int(subprocess.check_output([sys.executable, "-c", ask, library]))


def device_sections(library):
    with elf.opened(library) as host:
        assert host.get_section_by_name(".debug_line") is None
        ((_, image),) = code_objects(elf.section_bytes(host, ".hip_fatbin"))
    return {section.name: section.data() for section in elf.parse(image).iter_sections()}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def processes_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.status() != "zombie":
                found.append(process)
    return found


def amd_machine(root, versions, *, driver=True):
    """The files of a machine with these GPUs (90402 is a gfx942); returns the variable for it."""
    nodes = "sys/devices/virtual/kfd/kfd/topology/nodes"
    files = {f"{nodes}/0/properties": "cpu_cores_count 64\nsimd_count 0\n"}
    for number, version in enumerate(versions, 1):
        files[f"dev/dri/renderD{127 + number}"] = ""
        files[f"{nodes}/{number}/properties"] = (
            f"simd_count 1216\ngfx_target_version {version}\n"
            f"drm_render_minor {127 + number}\nunique_id {(0xA0 + number) << 56}\n"
        )
    write_files(root, {**files, **({"dev/kfd": ""} if driver else {})})
    return {"_KERNELWRIGHT_SYSTEM_ROOT": str(root)}


def torch_posing_as(site, *, sees=None, **versions):
    """The real torch under other version strings, for a build that cannot be had here.

    `sees` is the target of a GPU that it lists, though it cannot compute there.
    """
    import torch

    real, copy = Path(torch.__file__).parent, site / "torch"
    (copy / "lib").mkdir(parents=True)
    for entry in (*real.iterdir(), *(real / "lib").iterdir()):
        if entry.name not in ("__init__.py", "version.py", "lib", "__pycache__"):
            (copy / entry.relative_to(real)).symlink_to(entry)
    # A CUDA wheel looks for its libraries beside itself.
    if (real.parent / "nvidia").is_dir():
        (site / "nvidia").symlink_to(real.parent / "nvidia")
    lines = "".join(f"{name} = {value!r}\n" for name, value in versions.items())
    (copy / "version.py").write_text((real / "version.py").read_text() + "\n" + lines)
    targets = '_C._cuda_getArchFlags = lambda: "gfx90a gfx942"' if versions.get("hip") else ""
    changes = [targets, _ONE_GPU.replace("ARCH", sees) if sees else ""]
    (copy / "__init__.py").write_text("\n".join([(real / "__init__.py").read_text(), *changes]))
    if versions.get("hip"):
        for name in ("libc10_hip.so", "libtorch_hip.so"):
            command = ["c++", "-shared", "-x", "c++", "/dev/null", "-o", copy / "lib" / name]
            subprocess.run(command, check=True)
    return {"PYTHONPATH": str(site)}


def stop_torchs_load_after_hipify(monkeypatch):
    """Make torch's extension builder act as on ROCm, and compile nothing."""
    from torch.utils import cpp_extension
    from torch.utils.hipify import hipify_python

    hipify_python.HIPIFY_FINAL_RESULT.clear()
    changes = {
        "IS_HIP_EXTENSION": True,
        "JIT_EXTENSION_VERSIONER": cpp_extension.ExtensionVersioner(),
        **dict.fromkeys(("ROCM_HOME", "HIP_HOME"), "/opt/rocm"),
        "_write_ninja_file_and_build_library": lambda *_, **__: None,
        "_import_module_from_library": lambda *_, **__: None,
    }
    for name, value in changes.items():
        monkeypatch.setattr(cpp_extension, name, value)


def rocm_posing_as(root, real, hip, version, *, has_hipcc=True):
    """The real ROCm under other versions, for a release that cannot be had here."""
    major, minor = hip.split(".")
    numbers = f"HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR={minor}\nHIP_VERSION_PATCH=0\n"
    write_files(root, {"share/hip/version": numbers, ".info/version": version})
    (root / "bin").mkdir()
    for name in ("amdgcn", "include", "lib", "llvm", *(["bin/hipcc"] if has_hipcc else [])):
        (root / name).symlink_to(real / name)
    return root


def publish(index, name, version, files, metadata=""):
    """Add a wheel to a folder that pip can use as an index."""
    wheel = index / name / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{info}/METADATA", head + metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
        for path, text in files.items():
            archive.writestr(path, text)
    links = (f'<a href="{each.name}">{each.name}</a>' for each in wheel.parent.glob("*.whl"))
    (wheel.parent / "index.html").write_text("\n".join(links))


def in_terminal(project, *words, program=TOOL):
    """The lines that a command writes to a terminal of 80 columns, without their colours."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen(
        [*program, *map(str, words)], cwd=project.root, env={**env, "TERM": "xterm"}, **streams
    ):
        os.close(theirs)
        # Reading fails once the other end is closed.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()).splitlines()
