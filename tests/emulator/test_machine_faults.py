"""Missing waits, wrong masks, overruns between arrays, bad offsets, buffers and odd atomics."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from kernelwright.emulator.decode import llvm_program
from support.hip_programs import SOURCES, Program

pytestmark = pytest.mark.compiles
SOUND = [
    *("waits_for_the_first_of_two", "waits_past_a_store", "waits_past_a_shared_read"),
    *("loads_twice_in_order", "waits_for_flat_global", "uses_other_lanes"),
    *("branches_past_the_use", "store_is_waited_for", "store_stays_in_its_wave", "masks_fit"),
    *("arrays_are_chosen", "arrays_share_memory", "array_name_is_hidden"),
    *("read_of_next_array_is_dropped", "last_byte_is_raised", "other_host_sum"),
    *("last_byte_needs_no_swap", "stores_leave_nested_loops"),
    *("true_size_drops_both_ends", "minus_one_is_a_mask", "two_gigabytes_are_a_mask"),
    "minus_one_masks_at_tritons_size",
    *("dropped_writes_do_not_race", "zero_from_a_view_is_unused", "dropped_lane_is_written"),
    *("direct_load_is_waited_for", "direct_load_is_shared", "direct_load_spans_a_barrier"),
    *("early_read_is_unused", "written_columns_are_used"),
]
# By the kernel's name: the fault's code, and a part of its message.
FAULTY = {
    "no_wait": ("missing-wait", "vmcnt(0)"),
    "count_too_high": ("missing-wait", "vmcnt(0)"),
    "wrong_counter": ("missing-wait", "lgkmcnt(0)"),
    "overwritten": ("missing-wait", "vmcnt(0)"),
    "overtaken": ("missing-wait", "vmcnt(0)"),
    "scalar_in_any_order": ("missing-wait", "lgkmcnt(0)"),
    "scalar_is_no_follower": ("missing-wait", "lgkmcnt(0)"),
    "flat_shared": ("missing-wait", "lgkmcnt(0)"),
    "permuted": ("missing-wait", "lgkmcnt(0)"),
    "returned": ("missing-wait", "lgkmcnt(0)"),
    "next_turn": ("missing-wait", "vmcnt(0)"),
    "store_crosses_barrier": ("missing-wait", "wave 1 stored"),
    "mask_names_too_many": ("wrong-mask", "64 lanes (0-63), but the call with that mask is"),
    "masks_differ": ("wrong-mask", "names 8 lanes (0-7)"),
    "mask_is_empty": ("wrong-mask", "does not name"),
    "own_trap": ("launch-failed", "it trapped"),
    "write_into_next_array": ("out-of-bounds", "`large` (bytes 0 to 259) overlap those to `small`"),
    "one_lane_into_dynamic_array": ("out-of-bounds", "overlap those to `rest`"),
    "read_from_next_array": ("out-of-bounds", "`rows` lands in `small`"),
    "write_into_next_variable": ("out-of-bounds", "256 is outside the 256 bytes of `second_table`"),
    "read_from_next_constant": ("out-of-bounds", "256 bytes of `second_weights`"),
    "negative_offset_is_unsigned": ("overflowed-offset", "elements of 4 bytes above byte 144 "),
    "small_allocation_is_far_above": ("out-of-bounds", "not in GPU memory"),
    "past_the_last_byte": ("out-of-bounds", "an atomic update of 4 bytes at byte 4"),
    "word_is_only_read": ("out-of-bounds", "a read of 4 bytes at byte 4"),
    "size_is_too_large": ("out-of-bounds", "at byte 4096 is outside an allocation of 4096"),
    "index_is_negative": ("hidden-index", "negative offset -8"),
    "write_before_a_view": ("negative-offset", "silently drops it"),
    "buffer_writes_race": ("global-race", "write"),
    "direct_load_is_read_early": ("direct-load-wait", "vmcnt(1)"),
    "wait_follows_the_barrier": ("direct-load-wait", "wave 1 did not wait"),
    "direct_load_has_no_barrier": ("shared-race", "write"),
}
# This needs the atomic to be inlined, as it is not at -O0.
FAULTY_IF_INLINED = {"atomic_into_next_array": ("out-of-bounds", "`bins` (bytes 4 to 259)")}


@dataclass(frozen=True)
class Build:
    program: Program
    arch: str

    @classmethod
    def of(cls, root, folder, arch, *flags):
        flags = (*flags, "-gline-tables-only", "-DHIP_ENABLE_WARP_SYNC_BUILTINS")
        program = Program.build(
            root, "machine_faults.hip", folder, f"--offload-arch={arch}", *flags
        )
        return cls(program, arch)

    def run(self, *scenarios):
        ending = self.program.run(*scenarios, arch=self.arch)
        assert ending.code == 0, ending
        return ending

    def mark_at(self, fault):
        """The comment on the innermost line of the fault's first place that has one."""
        place = fault.places[0]
        command = llvm_program(self.program.runtime.toolchain, "llvm-symbolizer")
        command += [f"--obj={place.object}", *map(hex, place.stack)]
        frames = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for name, number in re.findall(r"(machine_faults/\w+\.h):([1-9]\d*):", frames):
            line = (SOURCES / name).read_text().splitlines()[int(number) - 1]
            if "// " in line:
                return line.rpartition("// ")[2]
        return None

    def expect(self, faulty):
        faults = self.run(*faulty).records.faults
        found = {fault.kernel: fault for fault in faults}
        assert (list(found), len(faults)) == (list(faulty), len(faulty))
        for kernel, (code, words) in faulty.items():
            fault = found[kernel]
            assert (fault.code, self.mark_at(fault)) == (code, kernel), fault
            assert words in fault.message, fault


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("toolchain", "arch", "level"),
    [
        ("rocm", "gfx942", "-O3"),
        ("rocm", "gfx942", "-O0"),
        ("rocm64", "gfx90a", "-O3"),
        ("rocm", "gfx950", "-O3"),
    ],
)
def test_faults_are_found_at_their_lines_and_sound_kernels_get_none(
    request, tmp_path, toolchain, arch, level
):
    build = Build.of(request.getfixturevalue(toolchain), tmp_path, arch, level)
    is_inlined, is_gfx90a = level != "-O0", arch == "gfx90a"
    assert build.run(*SOUND).faults == []
    build.expect(FAULTY | (FAULTY_IF_INLINED if is_inlined else {}))
    if arch == "gfx950":
        build.expect({"unwritten_column_is_used": ("uninitialised", "reaches an address")})
    if is_gfx90a:
        build.expect({"add_to_host": ("hip-differs", "coherent host memory")})
    else:
        assert build.run("add_to_host").faults == []
    assert build.run("print_dot_of_denormals").stdout == (b"1024\n" if is_gfx90a else b"1025\n")


@pytest.mark.slow
def test_an_offset_that_overflows_an_int_lands_in_no_other_allocation(rocm, tmp_path):
    words = "is 2^32 bytes below byte 2147483648 of an allocation of 2148532224 bytes"
    build = Build.of(rocm, tmp_path, "gfx942")
    build.expect({"row_overflows": ("overflowed-offset", words)})
    build.expect({"buffer_is_too_large": ("large-offset", "the offset 2147491840")})


KERNELS = """#include <cuda_runtime.h>
__global__ void waived(int* x, int* y) {
  y[threadIdx.x] = x[threadIdx.x];  // kernelwright: ignore[out-of-bounds]
  x[threadIdx.x] = 5;  // kernelwright: ignore[out-of-bounds]
  y[64 + threadIdx.x] = atomicAdd(x + threadIdx.x, 1);  // kernelwright: ignore[out-of-bounds]
}
__global__ void vote(int* y) {
  if (threadIdx.x < 5) y[threadIdx.x] = __ballot_sync(~0ull, y[threadIdx.x]);
}
__global__ void overrun(int* y) {
  __shared__ int a[60], b[32];
  a[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x < 32) b[threadIdx.x] = 2;
  __syncthreads();
  y[threadIdx.x] = a[threadIdx.x % 7] + b[threadIdx.x % 5];
}
extern "C" void run() {
  int *x, *y, got[128];
  (void)cudaMalloc(&x, 2 * sizeof(int));
  (void)cudaMalloc(&y, sizeof got);
  (void)cudaMemset(x, 0, 2 * sizeof(int));
  waived<<<1, 64>>>(x, y);
  (void)cudaMemcpy(got, y, sizeof got, cudaMemcpyDeviceToHost);
  printf("read %d %d, then %d, %s\\n", got[0], got[1], got[65], got[2] == got[66] ? "fresh" : "kept");
  vote<<<1, 64>>>(y);
  overrun<<<1, 64>>>(y);
  (void)cudaGetLastError();
}
"""
VERIFY = "import ctypes, os; ctypes.CDLL(os.environ['KERNELWRIGHT_LIBRARY']).run()"


def test_a_project_gets_findings_from_its_source_and_may_waive_an_overrun(project, rocm):
    project.write({"csrc/a.cu": KERNELS, "check.py": VERIFY}).configure('verify = "check.py"')
    run = project.run("build.full", "--backend=rocm", "--emulate=always")
    assert run.places == [("inactive-lane", "csrc/a.cu", 8), ("out-of-bounds", "csrc/a.cu", 12)], (
        run
    )
    assert "reached by 5 lanes (0-4)" in run.findings[0]["cause"]
    assert "the write to `b` at csrc/a.cu:14" in run.findings[1]["cause"]
    log = Path(run.check("build.full:rocm:run")["log"])
    assert "read 0 0, then 5, fresh" in (project.root / log).read_text()


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("features", "runs"), [("xnack+", False), ("sramecc-", False), ("sramecc+:xnack-", True)]
)
def test_code_runs_only_if_its_features_are_the_devices(project, rocm, features, runs):
    source = '__global__ void k() {}\nextern "C" void run() { k<<<1, 1>>>(); hipGetLastError(); }'
    project.write({"csrc/a.cu": f"#include <cuda_runtime.h>\n{source}", "check.py": VERIFY})
    project.configure('verify = "check.py"')
    run = project.run(
        "build.full", "--backend=rocm", "--emulate=always", f"--arch=gfx942:{features}"
    )
    assert run.codes == ([] if runs else ["launch-failed"]), run
    assert runs or "and not for gfx942:sramecc+:xnack-" in run.findings[0]["cause"]
