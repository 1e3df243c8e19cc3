import contextlib
import struct
import subprocess
import tracemalloc
import zipfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from kernelwright.base.errors import Failure
from kernelwright.binary import elf
from kernelwright.binary.device_code import code_objects, read_device_code
from kernelwright.knowledge.backends import CPU, ROCM
from support.project import Project
from support.sources import kernel


def compile_library(path, source):
    command = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
    subprocess.run(command, input=source.encode(), check=True)
    return path


@pytest.fixture(scope="module")
def rocm_library(tmp_path_factory, rocm):
    project = Project(tmp_path_factory.mktemp("inspect") / "demo").write({"csrc/a.cu": kernel()})
    return project.run("build.full", "--backend=rocm", "--arch=gfx942").library


@pytest.mark.compiles
def test_a_library_is_never_executed(project):
    source = '#include <cstdio>\nstatic auto* made = std::fopen("ran", "w");'
    run = project.run("build.inspect", "--library", compile_library(project.root / "a.so", source))
    assert run.report["checks"][-1]["summary"].startswith("loads here")
    assert not (project.root / "ran").exists()


@pytest.mark.compiles
def test_the_symbols_that_torch_lacks_are_demangled(project):
    source = "namespace c10 { void gone(int); } void f() { c10::gone(1); }"
    run = project.run("build.inspect", "--library", compile_library(project.root / "a.so", source))
    assert (run.code, run.codes) == (1, ["undefined-symbol"])
    assert run.report["checks"][-1]["details"] == ["this torch lacks: c10::gone(int)"]


def test_a_wheel_shows_its_targets_and_kernels_and_why_it_does_not_load(project, rocm_library):
    with zipfile.ZipFile(project.root / "a.whl", "w") as wheel:
        wheel.write(rocm_library, "pkg/_C.so")
    run = project.run("build.inspect", "--library", "a.whl")
    held = run.check("build.inspect:pkg/_C.so")["data"]
    assert (held["archs"], held["kernels"][0]["name"]) == (["gfx942"], "twice(float*)")
    assert "libamdhip64.so.7" in held["needs"]
    assert run.codes[0] == "wrong-torch"


def test_bad_files_get_a_clear_error(project, rocm_library):
    whole = rocm_library.read_bytes()
    with zipfile.ZipFile(project.root / "bomb.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a.so", bytes(100 << 20))
    files = {
        "truncated": whole[: len(whole) // 2],
        "AArch64": whole[:18] + struct.pack("<H", 183) + whole[20:],
        "not an ELF": b"MZ",
        "not a complete wheel": b"PK\x03\x04",
        "claims to unpack": (project.root / "bomb.whl").read_bytes(),
    }
    for reason, content in files.items():
        run = project.write({"bad.so": content}).run("build.inspect", "--library", "bad.so")
        assert (run.code, run.codes) == (1, ["unreadable-library"])
        assert reason in run.findings[0]["cause"]


@pytest.mark.parametrize("claimed", [100, 400 << 20])
def test_a_bundle_that_inflates_absurdly_is_refused_before_it_is_unpacked(claimed):
    packed = zstandard.compress(bytes(400 << 20))
    bundle = b"CCOB" + struct.pack("<HHQQ8x", 3, 1, len(packed) + 32, claimed) + packed
    tracemalloc.start()
    with pytest.raises(ValueError, match="claims"):
        list(code_objects(bundle))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 << 20


@given(st.lists(st.tuples(st.integers(-2500, 6000), st.integers(0, 255)), max_size=30))
def test_damage_anywhere_is_a_failure_and_never_a_crash(rocm_library, changes):
    data = bytearray(rocm_library.read_bytes())
    for position, byte in changes:
        data[position] = byte
    damaged = rocm_library.with_name("damaged.so")
    damaged.write_bytes(data)
    with contextlib.suppress(Failure):
        assert elf.read_library(damaged).path == damaged
        assert read_device_code(damaged, with_kernels=True).backend in (ROCM, CPU)


@pytest.mark.compiles
def test_a_need_of_a_need_is_missed_too(project):
    for name, flags in (("c", ""), ("b", "-lc_"), ("a", "-lb_ -Wl,-rpath,'$ORIGIN'")):
        command = f"c++ -shared -x c++ /dev/null -o lib{name}_.so -Wl,--no-as-needed -L. {flags}"
        subprocess.run(command, shell=True, cwd=project.root, check=True)
    (project.root / "libc_.so").unlink()
    run = project.run("build.inspect", "--library", "liba_.so")
    assert [finding["cause"] for finding in run.findings] == ["libc_.so is needed but not found."]


@pytest.mark.compiles
def test_a_function_of_another_python_is_missed(project):
    source = 'extern "C" int Py_IsInitialized(), Py_Later(); int f() { return CALL(); }'
    for call, codes in (("Py_IsInitialized", []), ("Py_Later", ["wrong-python"])):
        library = compile_library(project.root / "a.abi3.so", source.replace("CALL", call))
        assert project.run("build.inspect", "--library", library).codes == codes


@pytest.mark.compiles
def test_the_old_abi_is_not_taken_for_the_new(project):
    source = "#define _GLIBCXX_USE_CXX11_ABI 0\n#include <string>\n"
    source += "template struct __gnu_cxx::char_traits<char>;\n"
    source += "std::string f(const std::string& s) { return s + s; }"
    run = project.run("build.inspect", "--library", compile_library(project.root / "a.so", source))
    assert run.check("build.inspect:a.so")["data"]["cxx11_abi"] is False


@pytest.mark.parametrize(
    ("provider", "version", "symbol", "code"),
    [
        ("libstdc++.so.6", "CXXABI_9.9", "__cxa_of_the_future", "host-toolchain"),
        ("libamdhip64.so.5", "hip_4.2", "hipMalloc", "toolkit-skew"),
        ("libamdhip64.so.7", "hip_9.9", "hipOfTheFuture", "toolkit-skew"),
        ("libamdhip64.so.7", "hip_6.0", "hipGetDevicePropertiesR0900", "toolkit-skew"),
    ],
)
def test_a_library_of_another_version_is_one_finding(
    project, rocm, provider, version, symbol, code
):
    files = {
        "stub.c": f"void {symbol}() {{}}",
        "a.c": f"void {symbol}(); void f() {{ {symbol}(); }}",
    }
    project.write({**files, "stub.map": f"{version} {{ global: *; }};"})
    stub = f"cc -shared -fPIC stub.c -o stub.so -Wl,-soname,{provider},--version-script=stub.map"
    subprocess.run(
        f"{stub} && cc -shared -fPIC a.c stub.so -o a.so", shell=True, cwd=project.root, check=True
    )
    run = project.run("build.inspect", "--library=a.so", ROCM_PATH=rocm)
    assert run.codes == [code], run
