"""Faults at run time, in the words of ROCm, torch, shells and launchers."""

import subprocess
import sys

import pytest

from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.stages.explain import explain

FAULT = (
    "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address {}. "
    "Reason: Page not present or supervisor privilege."
)
QUEUE = ":0:rocdevice.cpp :2984: 81 us:  Callback: Queue 0x7f20 aborting with error : {}"
EXCEPTION = QUEUE.format("HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation resulted in ...")
ABORTED = "Aborted (core dumped)"
NO_FUNCTION = "RuntimeError: HIP error: invalid device function"

# For each code: logs with one fault, each with words of the cause or the fix.
LOGS = {
    "out-of-bounds": {
        f"{FAULT.format('0x1000')}\n{FAULT.format('(nil)')}\n{ABORTED}": "Page not present",
        QUEUE.format("HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: The agent ..."): "test.run",
        f"test_a.py::test_a PASSED [ 50%]{FAULT.format('0x1000')}": "Page not present",
        f"{FAULT.format('0x1000')} a.py:1: UserWarning: slow": "Page not present",
        "[rank1]: RuntimeError: HIP error: an illegal memory access was encountered": "test.run",
    },
    "launch-failed": {
        f"a.hip:12: void k(int *): Device-side assertion `i < n' failed.\n{EXCEPTION}": "a.hip:12",
        "a.cu:9: k: block: [1,0,0], thread: [3,0,0] Assertion `i < n` failed.\n"
        "RuntimeError: CUDA error: device-side assert triggered": "a.cu:9",
        f"{EXCEPTION}\nFatal Python error: Aborted": "HSA_STATUS_ERROR_EXCEPTION",
        "RuntimeError: HIP error: invalid configuration argument": "the grid",
        QUEUE.format("HSA_STATUS_ERROR_INVALID_ISA: The instruction ..."): "HSA_OVERRIDE",
    },
    "timeout": {
        "HW Exception by GPU node-1 (Agent handle: 0x55d0) reason :GPU Hang": "does not say why",
        "[ 81.5] amdgpu 0000:03:00.0: amdgpu: GPU reset begin!": "dmesg",
        "kernel: amdgpu 0000:03:00.0: amdgpu: MES failed to respond to msg=SUSPEND": "dmesg",
    },
    "out-of-memory": {
        "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.": "The GPU ran",
        "traceback : Signal 9 (SIGKILL) received by PID 71": "A process ran",
    },
    "file-system": {
        f"rocBLAS error: Cannot read /v/TensileLibrary.dat: Permission denied\n{ABORTED}": "can read"
    },
    "gpu-selection": {"RuntimeError: HIP error: invalid device ordinal": "env.gpus"},
    "run-failed": {
        "HW Exception by GPU node-1 (Agent handle: 0x55d0) reason :ECC": "hardware",
        "RuntimeError: HIP error: unspecified launch failure": "unspecified launch failure",
        "RuntimeError: CUDA error: HIPBLAS_STATUS_INTERNAL_ERROR when calling `f`": "HIPBLAS_",
        "run.sh: line 4:  71 Bus error               (core dumped) python a.py": "SIGBUS",
        "srun: error: n1: tasks 0-3: Segmentation fault (core dumped)": "SIGSEGV",
        "E0101 api.py:869] failed (exitcode: -6) local_rank: 0 (pid: 71)\n"
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:": "SIGABRT",
        "[gw1] node down: Not properly terminated\nworker 'gw1' crashed while running 't'": "`-n`",
        "##[error]Process completed with exit code 139.": "SIGSEGV",
        "test_a.py ..Fatal Python error: Aborted": "SIGABRT",
        "The following tests FAILED:\n\t  1 - k (SEGFAULT)": "SIGSEGV",
        "[ 123.4] python[71]: segfault at 0 ip 00007f sp 00007ffc error 4 in liba.so": "SIGSEGV",
        "==71==ERROR: AddressSanitizer: heap-use-after-free on address 0x6": "heap-use-after-free",
        "malloc(): corrupted top size": "corrupted top size",
        "double free or corruption (!prev)": "double free",
        "GPU core dump created: gpucore.71": "does not say which",
    },
}


def check_of(root, log):
    (root / "run.log").write_text(log + "\n")
    (check,) = explain.stage.function(Context(Settings(root)), log=root / "run.log")
    return check


@pytest.mark.parametrize(
    ("code", "log", "words"),
    [
        pytest.param(code, log, words, id=f"{code}-{number}")
        for code, logs in LOGS.items()
        for number, (log, words) in enumerate(logs.items())
    ],
)
def test_one_fault_is_one_finding(tmp_path, code, log, words):
    (finding,) = check_of(tmp_path, log).findings
    assert finding.code == code
    assert words in f"{finding.cause} {finding.fix}"


@pytest.mark.parametrize(
    ("library", "line"),
    [
        ("rocBLAS", "rocBLAS error: Cannot read C:\\A B\\TensileLibrary.dat: Illegal seek"),
        ("hipBLASLt", 'rocblaslt error: Cannot read "/v/TensileLibrary_lazy_gfx1036.dat"'),
        ("hipBLASLt", "RuntimeError: Attempting to use hipBLASLt on a unsupported architecture!"),
        ("rocBLAS", "rocBLAS error: Could not load /v/TensileLibrary_lazy_gfx1036.dat"),
        ("MIOpen", "MIOpen Error: k.cpp:99: Failed to launch kernel: invalid device function"),
        ("AOTriton", "RuntimeError: [AOTriton] Accelerated SDPA only supports MI200/MI300X GPUs"),
        ("RCCL", "Last error:\nCuda failure 'invalid device function'"),
    ],
)
def test_a_library_that_lacks_the_gpu_is_not_fixed_by_a_rebuild(tmp_path, library, line):
    (finding,) = check_of(tmp_path, f"{line}\n{NO_FUNCTION}\n{ABORTED}").findings
    assert (finding.code, finding.cause.startswith(library)) == ("arch-missing", True)
    assert "--arch" not in finding.fix


def test_a_real_crash_of_python(tmp_path):
    command = [sys.executable, "-X", "faulthandler", "-c", "import ctypes; ctypes.string_at(0)"]
    log = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stderr
    (finding,) = check_of(tmp_path, log).findings
    assert (finding.code, "SIGSEGV" in finding.cause) == ("run-failed", True)


ABORTS = r"""
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
int main(int, char **argv) {
  char small[8];
  void *block = malloc(8);
  switch (argv[1][0]) {
    case '0': throw std::range_error("odd");
    case '1': assert(!block);
    case '2': free(block); free(block); break;
    case '3': strcpy(small, argv[1]); break;
    case '4': std::terminate();
  }
}
"""


@pytest.mark.compiles
def test_real_aborts_without_a_message_from_a_shell(tmp_path):
    (tmp_path / "a.cpp").write_text(ABORTS)
    subprocess.run(["g++", "-w", "-fstack-protector-all", "a.cpp"], cwd=tmp_path, check=True)
    causes = ("std::range_error", "a.cpp:11", "double free", "stack smashing", "without an active")
    for number, words in enumerate(causes):
        run = subprocess.run(["./a.out", str(number) * 20], capture_output=True, cwd=tmp_path)
        (finding,) = check_of(tmp_path, run.stderr.decode()).findings
        assert (finding.code, words in finding.cause) == ("run-failed", True)


MENTIONS = """
import pytest

@pytest.mark.parametrize("text", ["HIP error: invalid device function"])
def test_a(text):
    if "No HIP GPUs are available" in text:
        return

    assert "no kernel image is available" in "another"

def test_b():
    known = ["Memory access fault by GPU node-1", 1 / 0]
"""


@pytest.mark.heavy
@pytest.mark.parametrize("style", ["long", "short", "native"])
def test_the_source_that_pytest_quotes_is_no_evidence(tmp_path, style):
    (tmp_path / "test_a.py").write_text(MENTIONS)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", f"--tb={style}"]
    log = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout
    for prefix in ("", "2026-01-01T00:00:00.0000000Z ", "  "):
        lines = "".join(prefix + line for line in log.splitlines(keepends=True))
        assert [each.code for each in check_of(tmp_path, lines).findings] == ["build-error"]
        lines += prefix + NO_FUNCTION
        assert [each.code for each in check_of(tmp_path, lines).findings] == ["arch-missing"]


def test_nor_is_the_source_under_an_error_of_nvcc(tmp_path):
    log = 'a.cu(3): error: expected a ";"\n    puts("no kernel image is available")\n    ^'
    assert [each.code for each in check_of(tmp_path, log).findings] == ["build-error"]


def test_a_signal_does_not_hide_the_error_before_it(tmp_path):
    findings = check_of(tmp_path, f"ValueError: odd size\n{ABORTED}").findings
    assert [finding.code for finding in findings] == ["build-error", "run-failed"]


def test_a_compiler_that_crashes_is_not_taken_for_the_program(tmp_path):
    log = "clang++: error: unable to execute command: Segmentation fault (core dumped)"
    assert [finding.code for finding in check_of(tmp_path, log).findings] == ["build-error"]


@pytest.mark.parametrize(
    "line",
    [
        "tests/test_a.py::test_says[Memory access fault by GPU node-2] PASSED  [ 50%]",
        "[gw0] [ 50%] PASSED tests/test_a.py::test_says[invalid device function]",
        "[       OK ] Errors.hipErrorNoBinaryForGpu (1 ms)",
        "Fix a memory access fault and a GPU hang; handle HSA_STATUS_ERROR_EXCEPTION and SIGSEGV",
        "installing handlers for SIGSEGV, SIGABRT and signal 11",
        "a.py:1: UserWarning: Attempting to use hipBLASLt on an unsupported architecture!",
        "a.py:1: UserWarning: retrying after HIP out of memory. Tried to allocate 2.00 GiB.",
        "-- Installing: /opt/rocm/lib/rocblas/library/TensileLibrary_lazy_gfx942.dat",
        '    7 |   puts("Memory access fault by GPU node-1");',
        'Maps "invalid device function" to advice ... ok',
        "Step 3/5 : RUN grep -rn hipErrorNoBinaryForGpu .\na.cpp:12:    case hipErrorNoBinaryForGpu:",
        'a.py:1: UserWarning: slow\n  warn("slow" if a else "no kernel image is available")',
        "/tmp/pip-build-env-a1/overlay/lib/python3.12/site-packages/torch/include",
    ],
)
def test_a_log_that_only_mentions_a_fault_passes(tmp_path, line):
    assert check_of(tmp_path, line).status == "pass"
