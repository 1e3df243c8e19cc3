"""The stand-in for hipBLAS, in a program that is linked with the stub of that library."""

import pytest

from kernelwright.binary.elf import read_library
from kernelwright.emulator.decode import llvm_program
from kernelwright.emulator.findings import code_and_fix
from kernelwright.emulator.source_lines import LineFinder
from kernelwright.toolchain.hipblas import link_stub
from kernelwright.toolchain.host import find_host
from support.hip_programs import SOURCES, Program, runtime_for

SOURCE = "hipblas_products.hip"


def build(root, folder, *flags):
    stub = link_stub(runtime_for(root).toolchain, find_host(60), 60)
    flags = ("--offload-host-only", "-O0", "-g1", f"-L{stub.parent}", "-lhipblas", *flags)
    return Program.build(root, SOURCE, folder, *flags)


@pytest.fixture(scope="module")
def program(rocm, tmp_path_factory):
    return build(rocm, tmp_path_factory.mktemp("hipblas"))


def test_what_is_linked_asks_for_the_real_library(program):
    library = read_library(program.path)
    assert "libhipblas.so.3" in library.needed
    assert library.undefined["hipblasSgemm"] == ""


@pytest.mark.parametrize("scenario", ["every_product", "sound_edges", "modes"])
def test_sound_calls_are_right_and_say_where_they_were_computed(program, scenario):
    ending = program.run(scenario)
    assert (ending.code, ending.faults) == (0, []), ending
    [note] = ending.records.notes
    assert "computed on the CPU" in note


@pytest.mark.parametrize("flags", [["-DHIPBLAS_V2"], []], ids=["v2", "old types"])
def test_hipblas_2_has_the_same_products_under_other_names(rocm64, tmp_path, flags):
    program = build(rocm64, tmp_path, *flags)
    library = read_library(program.path)
    assert "libhipblas.so.2" in library.needed
    assert ("hipblasGemmEx_v2" in library.undefined) == bool(flags)
    ending = program.run("every_product")
    assert (ending.code, ending.faults) == (0, []), ending


def outcome(program, scenario):
    ending = program.run(scenario)
    assert ending.code == 0, ending
    [fault] = ending.records.faults
    return ending.stdout.decode().strip().removeprefix("HIPBLAS_STATUS_"), fault


@pytest.mark.parametrize(
    ("scenario", "status", "words"),
    [
        ("null_handle", "NOT_INITIALIZED", "a null handle"),
        ("unknown_operation", "INVALID_ENUM", "operation 1"),
        ("negative_size", "INVALID_VALUE", "k = -1"),
        ("short_leading_dimension", "INVALID_VALUE", "dimension of 1 for A, which has 2 rows"),
        ("null_factor", "INVALID_VALUE", "a null B"),
        ("null_beta", "INVALID_VALUE", "a null beta"),
        ("misaligned", "INVALID_VALUE", "for A that is no multiple of 4"),
        ("int8_to_float", "NOT_SUPPORTED", "A in R_8I, B in R_8I and C in R_32F"),
        ("tf32", "NOT_SUPPORTED", "the compute type 32F_FAST_TF32"),
        ("chosen_algorithm", "INVALID_ENUM", "other than HIPBLAS_GEMM_DEFAULT"),
        ("tensor_op_math", "NOT_SUPPORTED", "hipblasSetMathMode was given mode 5"),
        ("one_result_for_two_batches", "SUCCESS", "elements of C for batches 0 and 1"),
        ("results_overlap", "SUCCESS", "elements of C for batches 0 and 1"),
    ],
)
def test_what_a_caller_may_be_ready_for_gets_its_status_and_a_warning(
    program, scenario, status, words
):
    returned, fault = outcome(program, scenario)
    assert (returned, code_and_fix(fault)[0], fault.is_warning) == (status, "launch-failed", True)
    assert words in fault.message


@pytest.mark.parametrize(
    ("scenario", "code", "words"),
    [
        ("short_result", "out-of-bounds", "hipblasSgemm writes C: 16 bytes at offset 0"),
        ("long_stride", "out-of-bounds", "reads A of batch 1: 16 bytes at offset 4"),
        ("list_on_the_host", "out-of-bounds", "reads the pointers to A: 16 bytes at an address"),
        ("short_matrix_in_a_list", "out-of-bounds", "of batch 1: 16 bytes at offset 0 of an"),
        ("host_scalar_for_a_kernel", "out-of-bounds", "hipblasSgemv reads alpha"),
        ("freed_workspace", "out-of-bounds", "its workspace: 64 bytes at offset 0 of a freed"),
        ("destroyed_handle", "launch-failed", "a handle that was destroyed"),
        ("destroyed_stream", "launch-failed", "a stream that was destroyed"),
        ("result_read_on_another_stream", "stream-race", "that hipblasSgemm writes"),
        ("unwritten_c", "uninitialised", "reaches the host"),
        ("unwritten_factor", "uninitialised", "reaches the host"),
        ("other_function", "not-emulated", "hipblasSscal"),
    ],
)
def test_what_the_real_library_would_not_notice_is_a_fault(program, scenario, code, words):
    _, fault = outcome(program, scenario)
    assert (code_and_fix(fault)[0], fault.is_warning) == (code, False)
    assert words in fault.message


def test_a_finding_is_at_the_line_of_the_call(program):
    scenarios = ("short_result", "null_factor", "unwritten_c")
    places = [outcome(program, scenario)[1].places[0] for scenario in scenarios]
    symbolizer = llvm_program(program.runtime.toolchain, "llvm-symbolizer")
    lines = LineFinder(SOURCES, tuple(symbolizer), (program.path,)).find(places, [program.path], 60)
    text = (SOURCES / SOURCE).read_text().splitlines()
    assert all(text[lines[place].number - 1].endswith("// the call") for place in places)
