"""The advice for a name that a ROCm library should have defined."""

import subprocess

import pytest

from kernelwright.binary import elf, linkage
from kernelwright.devices.verify import unmet_findings

pytestmark = pytest.mark.compiles

EXT = "namespace hipblaslt_ext { struct Gemm { Gemm() {} virtual void run(); void limit(); }; }"


def build(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    command = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path, f"-Wl,-soname,{path.name}"]
    subprocess.run([*command, "-Wl,--no-as-needed", *flags], input=source, text=True, check=True)
    return path


def findings(extension, folder, loaded=()):
    unmet = linkage.unmet_needs(elf.read_library(extension), [folder], loaded)
    return unmet_findings(unmet, linkage.demangle(unmet.symbols))


@pytest.mark.parametrize(
    ("library", "source"),
    [
        ("hipblaslt", EXT + "void f(hipblaslt_ext::Gemm& g) { g.limit(); }"),
        ("hipblaslt", EXT + "void* f() { return new hipblaslt_ext::Gemm; }"),
        ("amdhip64", 'extern "C" void hipNew(); void f() { hipNew(); }'),
        ("rocsolver", 'extern "C" void rocsolver_new(); void f() { rocsolver_new(); }'),
    ],
    ids=["method", "vtable", "runtime", "solver"],
)
def test_a_linked_library_that_lacks_a_name_is_called_too_old(tmp_path, library, source):
    old = build(tmp_path / "torch" / f"lib{library}.so.1", "")
    extension = build(tmp_path / "a.so", source, f"-L{old.parent}", f"-l:{old.name}")
    (finding,) = findings(extension, old.parent, ["libstdc++.so.6"])
    assert str(old) in finding.cause
    assert "older than the headers" in finding.cause
    assert "torch loads its own copy" in finding.fix
    assert f"-l{library}" not in finding.fix


def test_linking_is_advised_only_if_nothing_loads_that_library(tmp_path):
    folder = tmp_path / "torch"
    old, other = build(folder / "libhipblas.so", ""), build(folder / "libhipblaslt.so", "")
    source = 'extern "C" void hipblasNew(); void f() { hipblasNew(); }'
    extension = build(tmp_path / "a.so", source, f"-L{folder}", f"-l:{other.name}")
    (alone,) = findings(extension, folder)
    (beside_torch,) = findings(extension, folder, [old.name])
    assert '"-lhipblas"' in alone.fix
    assert "-lhipblas" not in beside_torch.fix
