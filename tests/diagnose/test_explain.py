import string
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.diagnose.logs import runtime_errors, tool_errors
from kernelwright.stages.explain import explain

RULES = [rule for group in (tool_errors.RULES, *runtime_errors.GROUPS) for rule in group.rules]
HIPCC = """\
[3/5] /opt/rocm/bin/hipcc -DUSE_ROCM=1 --offload-arch=gfx942 -c /ci/work/csrc/sum.hip
FAILED: sum.o
In file included from /ci/work/csrc/sum.hip:2:
/opt/rocm/include/hip/amd_detail/amd_warp_sync_functions.h:276:52: error: static assertion failed due to \
requirement 'sizeof(unsigned int) == 8': The mask must be a 64-bit integer.
  276 |   static_assert(__hip_internal::is_integral<MaskT>::value && sizeof(MaskT) == 8,
      |                                                    ^
/ci/work/csrc/sum.hip:6:10: note: in instantiation of function template specialization 'f' requested here
1 error generated when compiling for gfx942.
"""


def findings(root, content):
    (root / "build.log").write_bytes(content if isinstance(content, bytes) else content.encode())
    (check,) = explain.stage.function(Context(Settings(root)), log=root / "build.log")
    assert (check.status == "fail") == bool(check.findings)
    return check.findings


def each_line(before="", after=""):
    return "".join(f"{before}{line}{after}\n" for line in HIPCC.splitlines())


@pytest.mark.parametrize(
    "log",
    [
        HIPCC,
        each_line(after="\r"),
        each_line("      "),
        each_line("2026-01-05T10:11:12.1234567Z "),
        each_line("build\tCompile\t2026-01-05T10:11:12.1234567Z   "),
        each_line("[10:11:12] "),
        each_line("#12 45.67 "),
        HIPCC.replace("error:", "\x1b[0;1;31merror\x1b[0m:").replace("/ci", "\x1b[1m/ci"),
        b"\xff\xc3\x00 noise\n" + HIPCC.encode(),
        HIPCC.encode("utf-16"),
        HIPCC.replace(" ", "\xa0"),
        "x" * 300_000 + "\n" + HIPCC,
    ],
    ids=range(12),
)
def test_a_log_reads_the_same_however_it_was_saved(project, log):
    project.write({"csrc/sum.cu": "#include <cuda_runtime.h>\n" + "// line\n" * 9})
    assert [(f.code, f.location) for f in findings(project.root, log)] == [
        ("wave-mask", "csrc/sum.cu:5")
    ]


@pytest.mark.parametrize("prefix", ["2026-01-05T10:11:12.123Z ", "#12 45.67 ", "[rank0]: ", "  > "])
def test_what_a_service_puts_before_each_line_is_no_part_of_a_cause(tmp_path, prefix):
    error = "ModuleNotFoundError: No module named 'yaml'"
    assert [finding.cause for finding in findings(tmp_path, prefix + error)] == [error]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("stale-lock", '  File "/x/torch/utils/file_baton.py", line 50, in wait'),
        ("timeout", "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***"),
        ("out-of-memory", "c++: fatal error: Killed signal terminated program cc1plus"),
        ("out-of-memory", "clang++: error: unable to execute command: Killed"),
        ("out-of-memory", "Process completed with exit code 137."),
        ("arch-missing", "no kernel image is available for execution on the device"),
        ("arch-unknown", "clang++: error: invalid target ID 'gfx940'; format is a processor name"),
        ("arch-unknown", "nvcc fatal   : Unsupported gpu architecture 'compute_35'"),
        ("arch-missing", "RuntimeError: HIP error: invalid device function"),
        ("toolkit-skew", "RuntimeError: The detected CUDA version (12.4) mismatches the version"),
        (
            "toolkit-skew",
            "ImportError: libamdhip64.so: version `hip_7.1' not found (required by a)",
        ),
        ("source-skew", "[ERROR] PyTorch version mismatch!"),
        ("wrong-torch", "AssertionError: Torch not compiled with CUDA enabled"),
        (
            "duplicate-runtime",
            "ld: warning: libamdhip64.so.6, needed by a.so, may conflict with x.so.7",
        ),
        (
            "undefined-symbol",
            "ImportError: /x/a.so: undefined symbol: _ZN3c104impl3cow11cow_deleterEPv",
        ),
        ("missing-sdk-part", "clang++: error: cannot find ROCm device library; provide its path"),
        ("missing-sdk-part", "k.hip:3:10: fatal error: 'thrust/complex.h' file not found"),
        ("missing-header", "k.cpp:3:10: fatal error: mine.h: No such file or directory"),
        ("host-toolchain", "/opt/rocm/llvm/w.h:41:15: fatal error: 'cmath' file not found"),
        ("host-toolchain", "k.cpp:1:10: fatal error: Python.h: No such file or directory"),
        (
            "host-toolchain",
            "h.h:132:2: error: #error -- unsupported GNU version! gcc versions later",
        ),
        (
            "host-toolchain",
            "ImportError: libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required)",
        ),
        ("host-toolchain", "RuntimeError: Ninja is required to load C++ extensions"),
        ("nvcc-flag", "clang++: error: unknown argument: '--expt-relaxed-constexpr'"),
        ("hipify-miss", "k.hip:3:10: fatal error: 'cuda_runtime_api.h' file not found"),
        ("hipify-miss", "k.hip:3:1: error: unknown type name '__nv_bfloat16'"),
        ("hsa-override", "HSA_OVERRIDE_GFX_VERSION gfx942 is invalid"),
        (
            "visibility-conflict",
            "RuntimeError: HIP_VISIBLE_DEVICES contains more devices than ROCR",
        ),
        ("device-access", "Unable to open /dev/kfd read-write: Permission denied"),
        ("build-error", "ERROR: Failed building wheel for demo"),
        ("run-failed", "Segmentation fault (core dumped)"),
        ("build-error", "ValueError: something new"),
    ],
)
def test_each_kind_is_known_from_its_message(tmp_path, code, line):
    assert [finding.code for finding in findings(tmp_path, f"building\n{line}\ndone\n")] == [code]


def test_a_log_does_not_tell_whether_a_rocm_library_was_linked(tmp_path):
    symbol = "_ZN13hipblaslt_ext12GemmInstance20setMaxWorkspaceBytesEm"
    (finding,) = findings(tmp_path, f"ImportError: /x/a.so: undefined symbol: {symbol}\n")
    assert "either libhipblaslt is not linked, or the copy in use is older" in finding.cause
    assert '"-lhipblaslt" to the link flags if it is missing' in finding.fix
    assert "torch loads its own copy" in finding.fix


INVALID_IMAGE = (
    "torch.AcceleratorError: CUDA error: device kernel image is invalid\n",
    "Search for `hipErrorInvalidImage' in the documentation\n",
)


@pytest.mark.parametrize("log", [*INVALID_IMAGE, "".join(INVALID_IMAGE)], ids=range(3))
def test_an_invalid_image_may_be_a_missing_device_package(tmp_path, log):
    (finding,) = findings(tmp_path, log)
    assert finding.code == "arch-missing"
    assert "`amd-torch-device-*` package for this GPU may be missing" in finding.cause
    assert 'pip install --index-url INDEX "torch[device-TARGET]==VERSION"' in finding.fix


@pytest.mark.heavy
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: str(rule.code))
@given(data=st.data())
def test_every_match_of_a_rule_has_one_of_its_keywords(rule, data):
    line = data.draw(st.from_regex(rule.pattern, fullmatch=True, alphabet=string.printable))
    assert any(keyword in line for keyword in rule.keywords)


def test_harmless_lines_neither_fail_a_log_nor_hide_its_error(tmp_path):
    log = 'fatal: not a git repository\na.cu:3:5: warning: unused\n   3 |  puts("error: bad");\n'
    assert findings(tmp_path, log) == ()
    error = "ModuleNotFoundError: No module named 'yaml'"
    assert [finding.cause for finding in findings(tmp_path, log + error)] == [error]


def test_a_healthy_log_has_no_finding(tmp_path):
    log = "c++ -Werror -c error.cpp\nk.cu:3:1: warning: unused variable 'error'\n0 errors generated.\n"
    assert findings(tmp_path, log) == ()


@pytest.mark.slow
def test_a_large_log_is_not_held_in_memory(tmp_path):
    (tmp_path / "big.log").write_text(("c++ -Werror -c " + "x" * 200 + "\n") * 50_000 + HIPCC)
    tracemalloc.start()
    (check,) = explain.stage.function(Context(Settings(tmp_path)), log=tmp_path / "big.log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [finding.code for finding in check.findings] == ["wave-mask"]
    assert peak < (tmp_path / "big.log").stat().st_size / 4


@given(st.lists(st.sampled_from([*HIPCC.encode().split(b" "), b"\n", b"\xff", b"{", b":1:"])))
def test_no_bytes_make_it_crash(tmp_path_factory, words):
    assert all(
        f.cause and f.fix for f in findings(tmp_path_factory.getbasetemp(), b" ".join(words))
    )


def test_a_blas_function_that_torch_keeps_to_itself_is_not_blamed_on_another_torch(tmp_path):
    symbol = "_ZN2at4cuda4blas4gemmIfEEvccllNS_10OpMathTypeIT_E4typeE"
    (finding,) = findings(tmp_path, f"ImportError: /x/a.so: undefined symbol: {symbol}\n")
    assert "at::cuda::blas::gemm in a header, but no build of it exports that" in finding.cause
