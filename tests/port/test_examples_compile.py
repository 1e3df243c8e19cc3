"""The rules' examples under hipcc and nvcc, before and after port.fix. Many share one file."""

import re
import shutil
from dataclasses import dataclass

import pytest

from kernelwright.port.compat_format.markers import marked_parts
from kernelwright.port.fix import fix
from kernelwright.port.rules import unreached_header
from kernelwright.port.scan import RULES, scan
from support.rule_examples import subject

GIVEN = "".join(
    f"#include <{name}>\n" for name in ("cuda_runtime.h", "cassert", "cstdint", "cstdio")
)
# What these find was written for HIP, or for a torch that is gone.
NOT_TODAYS_CUDA = (
    *("constant_warp_size", "ocp_fp8", "old_platform_macro", "static_shared_memory"),
    *("dispatch_on_type", "removed_header", "removed_method", "removed_name", "thc_state"),
)
# HIP's headers, AMD's assembly, CUTLASS, which is not installed, and torch's `cuda::`, which is
# ambiguous beside the headers of other examples.
NOT_FOR_NVCC = re.compile(r"<hip/|amdgcn|v_cvt_|s_waitcnt|cutlass|using namespace c10")
# Whether these compile depends on types, which the scan does not know.
ONLY_WARNED_OF = ("half_ldg_FIXED", "ocp_fp8_LEFT")
SETTINGS = """
sources = ["csrc/*.cu"]
[tool.kernelwright.rocm]
device-flags = ["-ferror-limit=0"]
[tool.kernelwright.cuda]
archs = ["sm_90"]
device-flags = ["--extended-lambda"]
"""


@dataclass(frozen=True)
class Example:
    name: str
    code: str
    # What the scan says of it.
    breaks_build: bool = False
    # The parts of the header that it includes.
    parts: tuple = ()


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """By their kind, with `AFTER` for what port.fix makes of `FIXED`."""
    found = {"FIXED": [], "AFTER": [], "LEFT": [], "FINE": []}
    # A header that hipify does not reach needs a setup.py, and has a test of its own.
    for rule in (each for each in RULES if not getattr(each, "IN_A_HEADER", False)):
        for kind in ("FIXED", "LEFT", "FINE"):
            for number, given in enumerate(getattr(rule, kind, ())):
                code, folder = given[0] if kind == "FIXED" else given, tmp_path_factory.mktemp("e")
                name, ported = (
                    f"{rule.__name__.rpartition('.')[2]}_{kind}_{number}",
                    subject(folder, rule, code),
                )
                breaks_build = any(each.breaks_build for each in scan(ported).all_problems)
                found[kind].append(Example(name, code, breaks_build))
                if kind == "FIXED":
                    headers = fix(ported).left.headers
                    parts = (p.body for header in headers for p in marked_parts(header.data))
                    found["AFTER"].append(Example(name, given[1], parts=tuple(parts)))
    return found


def in_one_file(examples):
    """Each in a namespace, with its includes before it, and its macros undone after it."""
    pieces = [GIVEN, *dict.fromkeys(part for example in examples for part in example.parts)]
    for example in examples:
        place = f'#line 1 "{example.name}"\n'
        # A header that is missing would end the compile.
        include = r"#if __has_include(\1)\n#include \1\n#else\n#error no such header\n#endif"
        code = re.sub(r'(?m)^#include ([<"]\S*).*', include, example.code)
        directives = re.findall(r"(?m)^#(?:if|el|endif|include).*\n", f"{code}\n")
        macros = set(re.findall(r"#define (\w+)", code))
        pieces += [place, *directives, *(f'#pragma push_macro("{name}")\n' for name in macros)]
        pieces += [
            f"namespace {example.name} {{\n",
            place,
            re.sub("(?m)^#include.*", "", code),
            "\n}\n",
        ]
        pieces += (f'#pragma pop_macro("{name}")\n' for name in macros)
    return "".join(pieces)


def refused(project, backend, **batches):
    """For each batch, the examples that the compiler's errors name."""
    shutil.rmtree(project.root / "csrc", ignore_errors=True)
    project.configure(SETTINGS).write({f"csrc/{n}.cu": in_one_file(e) for n, e in batches.items()})
    run = project.run("build.each", "--backend", backend)
    found = {}
    for name in batches:
        check = run.check(f"build.each:csrc/{name}.cu")
        log = (project.root / check["log"]).read_text() if check["status"] == "fail" else ""
        print(log)
        errors = re.findall(r"(?ms)^[^\n]*\berror\b.*?(?=^[^\n]*\b(?:error|warning)\b|\Z)", log)
        found[name] = set(re.findall(r"\w+_(?:FIXED|LEFT|FINE)_\d+", "".join(errors)))
        if log and len(batches[name]) == 1:
            found[name] = {batches[name][0].name}
        assert bool(found[name]) == (check["status"] == "fail"), run
    return found


@pytest.mark.slow
def test_hipcc_refuses_what_the_scan_fails_and_nothing_else(project, rocm, examples):
    as_written = [*examples["FIXED"], *examples["LEFT"], *examples["FINE"]]
    broken = [e for e in as_written if e.breaks_build or e.name.startswith(ONLY_WARNED_OF)]
    sound = [each for each in as_written if each not in broken]
    # What hipify makes of such a launch spoils the rest of its file.
    alone = {each.name: [each] for each in broken if "_launch_" in each.name}
    broken = [each for each in broken if each.name not in alone]
    errors = refused(project, "rocm", sound=sound, fixed=examples["AFTER"], broken=broken, **alone)
    assert (errors["sound"], errors["fixed"]) == (set(), set())
    assert [name for name in alone if not errors[name]] == []
    # The errors of one stage of the compiler hide those of the next.
    while errors["broken"] and (broken := [e for e in broken if e.name not in errors["broken"]]):
        errors = refused(project, "rocm", broken=broken)
    assert [example.name for example in broken] == []


@pytest.mark.slow
def test_nvcc_takes_them_before_and_after(project, nvcc, examples):
    found = [*examples["FIXED"], *examples["LEFT"], *examples["FINE"]]
    for_cuda = [each for each in found if not each.name.startswith(NOT_TODAYS_CUDA)]
    before = [each for each in for_cuda if not NOT_FOR_NVCC.search(each.code)]
    errors = refused(project, "cuda", before=before, fixed=examples["AFTER"])
    assert errors == {"before": set(), "fixed": set()}


@pytest.mark.slow
def test_a_header_that_hipify_does_not_reach_is_refused_by_hipcc_alone(project, rocm, nvcc):
    left, fine = unreached_header.LEFT, unreached_header.FINE
    headers = {f"inner/h{number}.h": code for number, code in enumerate((*left, *fine))}
    sources = {f"s{number}.cu": f"#include <h{number}.h>\n" for number in range(len(headers))}
    flags = {"nvcc": [f"-I{project.root / 'inner'}"]}
    script = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
        f"setup(ext_modules=[CUDAExtension('m', {[*sources]}, extra_compile_args={flags})])\n"
    )
    project.write({**headers, **sources, "setup.py": script})
    for backend, failing in (("rocm", [*sources][: len(left)]), ("cuda", [])):
        statuses = project.run("build.each", "--backend", backend).statuses
        assert [name for name in sources if statuses[f"build.each:{name}"] == "fail"] == failing
