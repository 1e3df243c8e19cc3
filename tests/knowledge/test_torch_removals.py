"""The table of torch's removals, checked against the installed torch's headers."""

import re
from importlib.metadata import distribution, version
from pathlib import Path

import pytest

from kernelwright.base.versions import release
from kernelwright.knowledge import torch_removals
from kernelwright.knowledge.torch_removals import removed_header, removed_method, removed_name

INCLUDE = Path(distribution("torch").locate_file("torch/include"))
INSTALLED = release(version("torch"))
SCOPED = {f"at::{name}": removal for name, removal in torch_removals._SCOPED_NAMES.items()}
NAMES = torch_removals._GLOBAL_NAMES | SCOPED
REMOVALS = [*NAMES.values(), *torch_removals._HEADERS.values(), *torch_removals._METHODS.values()]
STUBS = {"THC/THCAtomics.cuh", "THC/THCDeviceUtils.cuh"}


def code_in(*paths):
    text = "\n".join(path.read_text(errors="replace") for path in paths)
    return re.sub(r"//.*|/\*(?s:.*?)\*/", "", text)


def words_in(text):
    return set(re.findall(r"\w+", text))


def gone(table):
    return {name for name, removal in table.items() if removal.since <= INSTALLED}


@pytest.fixture(scope="module")
def code():
    """torch's own headers, less the thousands that are generated, one for each operator."""
    paths = (path for top in ("ATen", "c10", "torch") for path in (INCLUDE / top).rglob("*.*h"))
    return code_in(*(path for path in paths if path.parent.name != "ops"))


@pytest.fixture(scope="module")
def words(code):
    return words_in(code)


def test_a_renamed_macro_has_a_replacement_and_its_header():
    removal = removed_name("AT_CHECK")
    assert (removal.new, removal.headers) == ("TORCH_CHECK", ("c10/util/Exception.h",))
    assert "`TORCH_CHECK`" in removal.advice


@pytest.mark.parametrize("name", ["c10::variant", "at::variant", "::torch::variant"])
def test_torchs_namespaces_are_interchangeable(name):
    assert removed_name(name).new == "std::variant"


@pytest.mark.parametrize(
    "name",
    ["THCState", "THCudaTensor_data", "THFloatTensor", "THCudaLongTensor", "THCudaBlas_Sgemm"],
)
def test_the_th_families_have_advice_but_no_drop_in_replacement(name):
    assert removed_name(name).advice
    assert not removed_name(name).new


def test_other_names_are_left_alone():
    names = """THREADS THRESHOLD THPVariable_Wrap THPStorage THCPStream TH_SIZE variant solve
        std::variant mine::Dimname at::Tensor at::IntList AT_ERROR C10_HIP_CHECK
        c10::hip::getCurrentHIPStream c10::hip::HIPGuardMasqueradingAsCUDA"""
    assert not [name for name in names.split() if removed_name(name)]


def test_every_th_header_is_replaced_by_atens():
    for name in ("THC/THC.h", "THH/THH.h", "TH/TH.h", "THC/THCTensor.hpp"):
        assert "<ATen/ATen.h>" in removed_header(name).advice
    assert removed_header("THREADS/pool.h") is None


def test_a_header_is_known_by_its_hipified_name_too():
    assert removed_header("THH/THHAtomics.cuh").headers == ("ATen/cuda/Atomic.cuh",)
    assert removed_header("ATen/HIPGeneratorImpl.h").headers == ("ATen/cuda/CUDAGeneratorImpl.h",)


def test_only_removed_methods_are_listed():
    assert removed_method("type").new == "scalar_type"
    assert "DeprecatedTypeProperties& " not in code_in(INCLUDE / "ATen/Dispatch.h")
    methods = set(re.findall(r"(\w+)\(", code_in(*INCLUDE.glob("ATen/core/TensorB*.h"))))
    assert gone(torch_removals._METHODS) & methods == {"type"}
    assert "data" in methods
    assert removed_method("data") is None


def test_removed_headers_are_absent():
    assert {name for name in gone(torch_removals._HEADERS) if (INCLUDE / name).exists()} <= STUBS


def test_removed_global_names_are_absent(words):
    names = {
        word for word in words if (removal := removed_name(word)) and removal.since <= INSTALLED
    }
    assert names == set()


def test_removed_scoped_names_are_absent(code):
    used = set(re.findall(r"\b(?:at|c10|torch)::((?:hip::|guts::|cuda::)?\w+)", code))
    operators = {path.stem for path in INCLUDE.glob("ATen/ops/*.h")}
    assert gone(torch_removals._SCOPED_NAMES) & (used | operators) == set()


def test_names_that_a_later_release_removes_are_present(words):
    later = NAMES.keys() - gone(NAMES)
    # Only a ROCm build has the hipified names.
    names = {name.rpartition("::")[2] for name in later if "hip" not in name.lower()}
    assert names - words - {path.stem for path in INCLUDE.glob("ATen/ops/*.h")} == set()


def test_replacement_headers_exist():
    headers = {header for removal in REMOVALS for header in removal.headers if "/" in header}
    assert not [header for header in headers if not (INCLUDE / header).is_file()]


def test_each_replacement_is_in_its_header():
    for removal in NAMES.values():
        if removal.headers and not removal.new.startswith(("std::", "pybind11::")):
            # Some of c10's headers only forward to those under torch/headeronly.
            paths = [INCLUDE / header for header in removal.headers]
            paths += INCLUDE.glob(f"torch/headeronly/*/{paths[0].name}")
            assert removal.new.rpartition("::")[2] in words_in(code_in(*paths)), removal.new


def test_the_advice_names_only_what_torch_has(words):
    advice = " ".join(removal.advice for removal in REMOVALS)
    advice += " ".join(torch_removals._TH_FAMILIES.values())
    named = re.findall(r"`(?:at|c10)::(?:\w+::)*(\w+)|`([A-Z][A-Z0-9_]*[A-Z])[`(]", advice)
    assert {scoped or macro for scoped, macro in named} - words <= {"either"}
