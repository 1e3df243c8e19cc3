"""Which extensions get CUDA's warps of 32 lanes, and which are left as their authors wrote them."""

import pytest

from kernelwright.port.fix import fix
from kernelwright.port.model import Platform
from kernelwright.port.scan import Subject, scan
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, Source
from support.files import write_files

LANE = "__device__ int lane() { return threadIdx.x % warpSize; }\n"
SHUFFLE = "__device__ int f(int x) { return __shfl_down_sync(0xffffffff, x, 1); }\n"
FOR_64 = "__device__ int g(int x) { return __any_sync(~0ull, x); }\n"


def subject(folder, files, *extensions, flags=(), archs=("gfx942",)):
    """Each extension is a string of its sources' names. By default there is one, of all."""
    write_files(folder, files)
    listed = [each.split() for each in extensions] or [[n for n in files if not n.endswith(".h")]]
    made = [
        Extension(f"e{number}", folder, tuple(Source(folder / name, flags) for name in names))
        for number, names in enumerate(listed)
    ]
    return Subject(Tree(folder), Platform(archs), made)


def fixed(ported):
    """The names of the files that have the 32-lane forms, and what is left."""
    left = fix(ported).left
    names = {f.label for f in left.program.files if "warp32_" in " ".join(f.words)}
    return names, [problem.finding for problem in left.all_problems]


def test_one_shuffle_takes_the_rest_of_the_extension_with_it(tmp_path):
    host = "int lanes() { return at::cuda::warp_size() + at::cuda::getCurrentDeviceProperties()->warpSize; }"
    ported = subject(tmp_path, {"a.cu": SHUFFLE, "b.cu": LANE, "c.cpp": host})
    assert fixed(ported) == ({"a.cu", "b.cu", "c.cpp"}, [])
    assert ported.tree.text(tmp_path / "c.cpp").count("warp32_size_for(at::cuda::") == 2


@pytest.mark.parametrize(
    "choice",
    [
        FOR_64,
        "__device__ int g(int x) { return WARP_SHFL_DOWN(x, 1); }",
        "__device__ int g(int x) { return at::native::cuda_utils::WarpReduceSum(x); }",
        "__device__ int g() { return C10_WARP_SIZE; }",
        "__device__ int g() { return __lane_id(); }",
        "#ifdef USE_ROCM\n#define GROUP 64\n#else\n#define GROUP 32\n#endif",
        "#ifdef __HIP_PLATFORM_AMD__\n__device__ int g(int x) { return __shfl(x, 0); }\n#endif",
        "__device__ int g(int x) { for (int i = 32; i; i /= 2) x += __shfl_xor(x, i); return x; }",
        "int g(cudaDeviceProp device) { return device.warpSize == 64 ? 2 : 4; }",
    ],
)
def test_an_extension_written_for_64_lanes_is_not_ported_and_says_why(tmp_path, choice):
    names, (finding,) = fixed(subject(tmp_path, {"a.cu": LANE + SHUFFLE, "b.cu": choice}))
    assert (names, finding.code, finding.location) == (set(), "wave-mask", "a.cu:2")
    assert "as b.cu:" in finding.fix


def test_a_flag_can_be_evidence_of_64_lanes(tmp_path):
    code = {"a.cu": LANE + "__shared__ int held[WARP_SIZE];"}
    assert fixed(subject(tmp_path, code, flags=("-DWARP_SIZE=64",))) == (set(), [])
    assert fixed(subject(tmp_path, code, flags=("-DWARP_SIZE=32",))) == ({"a.cu"}, [])


@pytest.mark.parametrize(
    "other",
    [
        "#ifdef USE_ROCM\n#include <hip/hip_runtime.h>\n#define TILE 16\n#endif",
        "#define WARP_SHFL(x) (x)\n__device__ int g(int x) { return WARP_SHFL(x); }",
        "constexpr int K_WARP = 64, TILE_WARP_SIZE = 64;\nint g() { return K_WARP + TILE_WARP_SIZE; }",
        "#ifdef USE_ROCM\n__device__ int g() { return __lane_id() & 31; }\n#endif",
    ],
)
def test_other_code_for_rocm_is_no_evidence_of_64_lanes(tmp_path, other):
    assert fixed(subject(tmp_path, {"a.cu": LANE + SHUFFLE, "b.cu": other})) == ({"a.cu"}, [])


def test_what_only_hipcc_can_compile_has_no_meaning_on_cuda_to_keep(tmp_path):
    assert fixed(subject(tmp_path, {"a.cu": "#include <hip/hip_runtime.h>\n" + LANE})) == (
        set(),
        [],
    )


def test_each_extension_has_its_own_warp_size_unless_they_share_lane_code(tmp_path):
    apart = {"a.cu": '#include "c.h"\n' + LANE, "b.cu": '#include "c.h"\n' + FOR_64, "c.h": ""}
    assert fixed(subject(tmp_path, apart, "a.cu", "b.cu")) == ({"a.cu"}, [])
    sharing = {**apart, "c.h": LANE.replace("lane", "shared")}
    assert fixed(subject(tmp_path, sharing, "a.cu", "b.cu")) == (set(), [])


def test_a_target_of_32_lanes_gets_the_same_edits_and_no_warning(tmp_path):
    ported = subject(tmp_path, {"a.cu": LANE}, archs=("gfx1100",))
    assert scan(ported).all_problems == []
    assert fixed(ported) == ({"a.cu"}, [])


def test_a_mix_of_widths_is_given_with_both_places(tmp_path):
    kernel = '#include "b.h"\n__global__ void k(int* x) { x[threadIdx.x / 32] = g(*x); }'
    _, (finding,) = fixed(subject(tmp_path, {"a.cu": kernel, "b.h": FOR_64}))
    assert (finding.location, finding.fix[:16]) == ("b.h:1", "a.cu:2 counts 32")


def test_lane_code_in_a_bundled_header_is_not_edited_and_is_named(tmp_path):
    files = {"a.cu": '#include "third_party/b.h"\n' + SHUFFLE, "third_party/b.h": LANE}
    names, (finding,) = fixed(subject(tmp_path, files))
    assert names == {"a.cu"}
    assert "A bundled header has warpSize" in finding.cause


@pytest.mark.parametrize("mask", ["~0UL", "(1ull << x) - 1"])
def test_a_port_says_so_where_only_a_wide_mask_prevents_porting_the_lanes(project, mask):
    code = f"__device__ int f(int x) {{ return __shfl_sync({mask}, x, 0); }}\n"
    project.write({"csrc/a.cu": LANE + code})
    for task in ("port.scan", "port.fix"):
        assert project.run(task).places == [("wave-width", "csrc/a.cu", 2)]
    project.write({"csrc/b.cu": "__device__ int g() { return C10_WARP_SIZE; }"})
    assert project.run("port.scan").places == []


def test_python_that_asks_for_the_warp_size_is_reported_once_the_kernels_keep_32(project):
    asks = "import torch\nlanes = torch.cuda.get_device_properties(0).warp_size"
    silenced = f"{asks}  # kernelwright: ignore[wave-width]"
    files = {
        "csrc/a.cu": SHUFFLE,
        "ops.py": asks,
        "b.py": silenced,
        "c.py": f"import triton\n{asks}",
    }
    assert project.write(files).run("port.fix", "--apply").places == [("wave-width", "ops.py", 2)]
    assert project.run("port.scan").places == [("wave-width", "ops.py", 2)]
    assert project.write({"csrc/a.cu": FOR_64}).run("port.scan").places == [
        ("wave-width", "csrc/a.cu", 1)
    ]
