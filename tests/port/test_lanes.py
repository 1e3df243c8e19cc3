import pytest

from kernelwright.port.lanes import lane_findings
from support import kernel

SUM = "for (int step = 16; step > 0; step /= 2) v += __shfl_down(v, step);"
UNROLLED = "".join(f"v += __shfl_down(v, {step}); " for step in (16, 8, 4, 2, 1))


@pytest.mark.parametrize(
    "code",
    [
        "unsigned voters = __ballot(x > 0);",
        "const uint32_t active = __activemask();",
        "int n = __popc(__ballot_sync(mask, x));",
        "out = (unsigned int)__ballot(x);",
        SUM,
        "for (int i = 1; i < 32; i <<= 1) { v += __shfl_xor_sync(m, v, i); }",
        "#define WARP 32\nfor (int i = WARP / 2; i; i >>= 1) v += __shfl_xor(v, i);",
        f"int a = t % 32, lane = t % warpSize; {SUM}",
        f"#ifdef USE_ROCM\n{SUM}",
        f"#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)\n{SUM}",
        "unsigned voters;\nvoters = __ballot(x);",
        UNROLLED,
        f"#ifndef USE_ROCM\n#else\n{SUM}",
    ],
)
def test_code_for_32_lanes_is_doubted_at_its_line(code):
    assert [f.line for f in lane_findings(f"/* two\nlines */\n{code}", "a.cu")] == [
        3 + code.count("\n")
    ]


@pytest.mark.parametrize(
    "code",
    [
        "uint64_t voters = __ballot(x); auto b = __ballot(x); unsigned long long c = __ballot(x);",
        "unsigned long long int voters = __ballot(x);",
        "int n = __popcll(__ballot(x));",
        "unsigned half = __ballot(x) >> (lane & 32);",
        SUM.replace("step);", "step, 32);"),
        SUM.replace("16", "warpSize / 2"),
        f"int lane = threadIdx.x % 32; {SUM}",
        f"// {SUM}",
        UNROLLED.replace("v +=", "if (group > 1) v +="),
        f"v += __shfl_down(v, 32); {UNROLLED}",
        "void f() { unsigned m; }\nuint64_t m;\nm = __ballot(x);",
        f"#if !defined(USE_ROCM) && (defined(A) || B)\n{SUM}\n#endif",
        f"#ifndef USE_ROCM\n{SUM}\n#endif",
        f"#if defined(__HIP_PLATFORM_AMD__)\n#else\n{SUM}\n#endif",
        f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800\n{SUM}\n#endif",
        "for (int i = 16; i > 0; i /= 2) held[t] += held[t + i]; v = __shfl_down(v, 1);",
    ],
)
def test_code_that_is_right_on_64_lanes_is_left_alone(code):
    assert list(lane_findings(code, "a.cu")) == []


def test_one_run_gives_a_porting_list_and_annotations(project, rocm):
    mask = kernel() + "__device__ int f(int x) { return __shfl_sync(~0u, x, 0); }\n"
    ballot = kernel() + "__device__ int g(int x) { unsigned all = __ballot(x); return all; }\n"
    project.write({"csrc/a,1.cu": mask, "csrc/b.cu": mask, "csrc/c.cu": ballot})
    run = project.run("build.each", GITHUB_ACTIONS="true", GITHUB_WORKSPACE=project.root.parent)
    causes = run.check("build.each:porting-list")["data"]["causes"]
    assert [(cause["code"], cause["places"]) for cause in causes] == [
        ("wave-mask", ["csrc/a,1.cu:3", "csrc/b.cu:3"]),
        ("wave-width", ["csrc/c.cu:3"]),
    ]
    assert "\n::error file=demo/csrc/a%2C1.cu,line=3,title=wave-mask::A " in run.stdout
    assert "\n::warning file=demo/csrc/c.cu,line=3," in run.stdout
