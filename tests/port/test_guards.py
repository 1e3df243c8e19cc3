"""What an `#if` withholds from ROCm is reported, and is turned on only if it compiles there."""

import time

import pytest

from kernelwright.knowledge import portable_names
from kernelwright.port.code.read import read_program
from kernelwright.port.model import Listed, Platform
from kernelwright.port.rules import cuda_arch_guard, old_platform_macro
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension, Source
from support.files import write_files

PTX = 'asm("mov.u32 %0, %%smid;" : "=r"(*x));'
AMPERE = "#if __CUDA_ARCH__ >= 800"


def kernel(*lines):
    return "\n".join(("__global__ void k(int* x, int n) {", *lines, "}\n"))


def on_host(*lines):
    return "\n".join(("int run(int* x, int n) {", *lines, "}\n"))


def on_both(*lines):
    return "\n".join(("__host__ __device__ int f(int* x) {", *lines, "}\n"))


def found(folder, code, headers=(), name="a.cu", **platform):
    write_files(folder, {name: code, **dict(headers)})
    extension = Extension("demo", folder, (Source(folder / name),))
    program = read_program([extension], Tree(folder), Platform(**platform))
    return [*cuda_arch_guard.find(program), *old_platform_macro.find(program)]


def edited(code, problems):
    for edit in sorted((edit for each in problems for edit in each.edits), reverse=True):
        code = code[: edit.start] + edit.text + code[edit.end :]
    return code


@pytest.mark.parametrize(
    ("opening", "macro"),
    [
        (AMPERE, "__CUDA_ARCH__"),
        ("#if defined(__CUDA_ARCH__) and not (__CUDA_ARCH__ < 1000)", "__CUDA_ARCH__"),
        ("#ifdef __CUDA_ARCH_FEAT_SM90_ALL", "__CUDA_ARCH_FEAT_SM90_ALL"),
        ("#if CUDA_VERSION >= 11080", "CUDA_VERSION"),
        ("#if defined(CUDART_VERSION) && UNKNOWN", "CUDART_VERSION"),
        ("#if __CUDACC_VER_MAJOR__ >= 11", "__CUDACC_VER_MAJOR__"),
        ("#ifdef __NVCC__", "__NVCC__"),
        ("#if defined(__CUDA_ARCH__) || defined(__SYCL_DEVICE_ONLY__)", "__CUDA_ARCH__"),
        ("#if UNKNOWN\n*x = 1;\n#elif __CUDA_ARCH__ >= 700", "__CUDA_ARCH__"),
        ("#ifdef FAST", "CUDA_VERSION, on which FAST depends"),
        ("#if NEW", "__CUDA_ARCH__, on which NEW depends"),
        ("#if __AMDGCN_WAVEFRONT_SIZE == 64", "__AMDGCN_WAVEFRONT_SIZE"),
        ("#ifdef __HIP_PLATFORM_HCC__", "__HIP_PLATFORM_HCC__"),
    ],
)
def test_lost_work_is_reported_at_its_guard_whatever_the_macro(tmp_path, opening, macro):
    config = "#if CUDA_VERSION > 9000\n#define FAST\n#endif\n#define NEW (__CUDA_ARCH__ > 700)\n"
    code = '#include "config.h"\n' + kernel("x[1] = n;", opening, PTX, "#endif")
    [problem] = found(tmp_path, code, {"config.h": config})
    assert macro in problem.finding.cause
    assert (problem.finding.code, problem.finding.line) == ("arch-guard", 4 + opening.count("\n"))
    assert not problem.edits


@pytest.mark.parametrize(
    "stub",
    [
        "",
        '#pragma message("not built")',
        '#warning "not built"',
        "assert(false);\nreturn;",
        'assert(0 && "needs Ampere");',
        'if (threadIdx.x == 0) printf("no\\n");\n__trap();',
        'asm volatile("trap;");',
        "(void)x; (void)n;",
        "static_cast<void>(x); std::ignore = n;",
        "*x = 0;",
        "UNSUPPORTED",
        "nothing(x);",
        "#if __CUDA_ARCH__ == 620\n*x = 2;\n#endif",
    ],
)
def test_a_stub_is_no_fallback(tmp_path, stub):
    helpers = '#define UNSUPPORTED printf("no");\n__device__ void nothing(int*) {}\n'
    [problem] = found(tmp_path, helpers + kernel(AMPERE, PTX, "#else", stub, "#endif"))
    assert problem.finding.line == 4


def either(cuda, rocm, rest=""):
    return f"{AMPERE}\n{cuda}\n#else\n{rocm}\n#endif\n{rest}"


GET = "__device__ int get(int* x) {{ {} }}".format
REAL_GET, USE_GET = GET(f"{PTX} return *x;"), kernel("*x = get(x);")
LOST = {
    "returns-zero": either(REAL_GET, GET("return 0;"), USE_GET),
    "returns-braces": either(REAL_GET, GET("return {};"), USE_GET),
    "no-function": either(REAL_GET, "", USE_GET),
    "empty-kernel": either(kernel(PTX), kernel()),
    "attribute": either("__global__ void __cluster_dims__(2) k(int* x) { *x = 1; }", kernel()),
    "cluster-kernel": either("__global__ void __cluster_dims__(2) k(int* x) { *x = 1; }", ""),
    "no-kernel": either(kernel(PTX), ""),
    "empty-macro": either(f"#define PUT(x) {PTX}", "#define PUT(x)", kernel("PUT(x);")),
    "idle-macro": either(
        f"#define PUT(x) {PTX}", "#define PUT(x) do {} while (0)", kernel("PUT(x);")
    ),
    "stub-template": "template <class T> __device__ void put(T* x) { assert(false); }\n"
    + either(f"template <> __device__ void put(int* x) {{ {PTX} }}", ""),
    "head-from-a-macro": "#define KERNEL(name, ...) template <__VA_ARGS__> __global__ void name()\n"
    f"KERNEL(k, bool A, int B) {{\n{AMPERE}\n{PTX}\n#endif\n}}",
    "trap-first": kernel("#if __CUDA_ARCH__ < 800", "__trap();", "#endif", PTX),
    "returns-for-some": kernel("#if __CUDA_ARCH__ < 800", "if (n == 2) return;", "#endif", PTX),
    "shortcut-to-a-stub": on_host(
        "#if CUDA_VERSION >= 11000", "return other(x);", "#endif", "return -1;"
    ),
    "one-case-of-several": on_host(
        *("#if CUDA_VERSION >= 11000", "if (n == 2) return other(x);", "#endif"),
        *("if (n == 1) return one(x);", 'throw "unknown";'),
    ),
    "checked-call": "#define CHECK(call) if (call) abort()\n"
    + on_host("#if CUDA_VERSION >= 11000", "CHECK(other(x));", "#endif", "return 0;"),
    "call-in-a-condition": on_host(
        "#if CUDA_VERSION >= 11000", "if (cudaFoo(x)) return -1;", "#endif", "return 0;"
    ),
    "registration": "#if CUDA_VERSION >= 11000\nREGISTER_LAUNCHER(bf16, 1024);\n#endif",
    "operator": "TORCH_LIBRARY(a, m) {\n#ifdef CUDA_KERNEL\nm.impl(&f);\n#endif\n}",
    "atomic-on-gpu": on_both(
        "#ifdef __CUDA_ARCH__", "atomicAdd_block(x, 1);", "#else", "++*x;", "#endif"
    ),
}


@pytest.mark.parametrize("code", LOST.values(), ids=LOST)
def test_what_cannot_compile_on_rocm_is_reported_and_not_edited(tmp_path, code):
    [problem] = found(tmp_path, code)
    assert problem.listed is Listed.UNTIL_FIXED
    assert not problem.edits


KEPT = {
    "else": kernel(either(PTX, "*x = n;")),
    "else-declares": kernel(either("int v = __ldg(x);", "int v = *x;", "x[1] = v;")),
    "else-calls": "__device__ void slow(int* x) { *x = 1; }\n" + kernel(either(PTX, "slow(x);")),
    "dangling-else": kernel(AMPERE, f"if (n == 1) {{ {PTX} }} else", "#endif", "{ *x = n; }"),
    "early-return": kernel(AMPERE, f"if (n == 1) {{ {PTX} return; }}", "#endif", "*x = n;"),
    "tail-loop": kernel(
        *("int i = 0;", AMPERE, "for (; i + 1 < n; i += 2) x[i] = x[i + 1] = 1;", "#endif"),
        "for (; i < n; ++i) x[i] = 1;",
    ),
    "flag": kernel("bool done = false;", AMPERE, PTX, "done = true;", "#endif", "if (!done) ++*x;"),
    "default": kernel("int tile = 64;", AMPERE, "tile = 128;", "#endif", "*x = tile;"),
    "second-if": kernel(AMPERE, PTX, "#endif", "#if __CUDA_ARCH__ < 800", "*x = n;", "#endif"),
    "unroll": kernel(AMPERE, "#pragma unroll", "#endif", "for (int i = 0; i < 4; ++i) x[i] = n;"),
    "assert": kernel(AMPERE, 'assert(n > 0); static_assert(true, "");', "#endif", "*x = n;"),
    "launch-order": kernel(AMPERE, 'asm volatile("griddepcontrol.wait;");', "#endif", "*x = n;"),
    "wrapped-hint": "__device__ void pause() { __nanosleep(9); }\n"
    + kernel(AMPERE, "pause();", "#endif", "*x = n;"),
    "host-hint": on_host(
        "#if CUDA_VERSION >= 11000", "CHECK(cudaFuncSetAttribute(k, a, n));", "#endif", "return 0;"
    ),
    "bounds": f"__global__ void\n{AMPERE}\n__launch_bounds__(256)\n#endif\nk(int* x) {{ *x = 1; }}",
    "bounds-macro": either("#define B(n) __launch_bounds__(n)", "#define B(n)", "void B(1) f();"),
    "include": either("#include <cuda/barrier>", "", kernel("*x = n;")),
    "constant": either("constexpr int kStages = 4;", "constexpr int kStages = 0;"),
    "unused-helper": either(REAL_GET, ""),
    "specialisation": "template <class T> __device__ void put(T* x) { *x = 1; }\n"
    + either(f"template <> __device__ void put(int* x) {{ {PTX} }}", ""),
    "fallback-with-idle-helper": either(
        f"#define BEGIN(x) {PTX}\n#define ADD(x) {PTX}",
        "#define BEGIN(x)\n#define ADD(x) atomicAdd(x, 1)",
        kernel("BEGIN(x); ADD(x);"),
    ),
    "old-gpus-only": kernel("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700", PTX, "#endif"),
    "never-on-the-host": on_host(AMPERE, "other(x);", "#endif", "return 0;"),
    "named": kernel("#if __CUDA_ARCH__ >= 800 && !defined(__HIPCC__)", PTX, "#endif"),
    "named-outside": kernel("#ifndef USE_ROCM", AMPERE, PTX, "#endif", "#endif"),
    "named-in-a-macro": f"#ifndef USE_ROCM\n{AMPERE}\n#define FAST\n#endif\n#endif\n"
    + kernel("#ifdef FAST", PTX, "#endif"),
    "named-backends": "#if defined(CUDA_KERNEL) || defined(ROCM_KERNEL)\n"
    "TORCH_LIBRARY(a, m) {\n#ifdef CUDA_KERNEL\nm.impl(&f);\n#endif\n}\n#endif",
    "host-computes-the-same": on_both(
        "#ifdef __CUDA_ARCH__", "return __dp4a(*x, 1, 0);", "#else", "return *x & 255;", "#endif"
    ),
    "wave-size-by-target": "#if defined(__AMDGCN_WAVEFRONT_SIZE)\n#define W __AMDGCN_WAVEFRONT_SIZE"
    "\n#elif defined(__gfx942__)\n#define W 64\n#else\n#define W 32\n#endif",
}


@pytest.mark.parametrize("code", KEPT.values(), ids=KEPT)
def test_a_fallback_a_hint_or_a_choice_of_the_projects_is_no_finding(tmp_path, code):
    assert found(tmp_path, code) == []


def test_the_wave_size_is_lost_only_since_hip_7(tmp_path):
    code = "#ifdef __AMDGCN_WAVEFRONT_SIZE\n#define W __AMDGCN_WAVEFRONT_SIZE\n#else\n#define W 32\n#endif"
    assert len(found(tmp_path, code)) == 1
    assert found(tmp_path, code, hip=(6, 4)) == []
    assert found(tmp_path, code, archs=("gfx1100",)) == []


def test_a_file_for_the_hosts_compiler_is_compared_too(tmp_path):
    code = on_host("#if CUDART_VERSION >= 12000", "*x = n;", "#endif", "return 0;")
    assert "12000 || defined(USE_ROCM)\n" in edited(code, found(tmp_path, code, name="a.cpp"))


ROCM, DEVICE = "defined(USE_ROCM)", "defined(__HIP_DEVICE_COMPILE__)"
EDITS = [
    (
        kernel("{}", "*x = n;", "#endif"),
        "#if defined(MINE) && __CUDA_ARCH__ >= 800 // why",
        f"#if defined(MINE) && (__CUDA_ARCH__ >= 800 || {ROCM}) // why",
    ),
    (
        kernel("{}", "return;", "#else", "*x = n;", "#endif"),
        "#if defined(SLOW) || !defined(__CUDA_ARCH__)",
        f"#if defined(SLOW) || (!{ROCM} && (!defined(__CUDA_ARCH__)))",
    ),
    (
        kernel(AMPERE, PTX, "{}", "*x = __shfl_sync(~0u, n, 0) % warpSize;", "#endif"),
        "#elif __CUDA_ARCH__ >= 700",
        f"#elif __CUDA_ARCH__ >= 700 || {ROCM}",
    ),
    (
        on_both("{}", "throw 1;", "#endif", "return *x;"),
        "#ifndef __CUDA_ARCH__",
        f"#if !defined(__CUDA_ARCH__) && !{DEVICE}",
    ),
    (
        "{}\n#define ADD(p) atomicAdd(p, 1)\n#else\n#define ADD(p) ++*(p)\n#endif\n"
        + on_both("return ADD(x);"),
        "#ifdef __CUDA_ARCH__",
        f"#if defined(__CUDA_ARCH__) || {DEVICE}",
    ),
    (
        "{}\ntemplate <class T> struct Box { T value; };\n#define TWICE(v) (2 * (v))\n"
        + kernel("Box<int> box{n};", "*x = TWICE(box.value);")
        + f"#else\n{kernel('assert(false);')}#endif\n",
        AMPERE,
        f"{AMPERE} || {DEVICE}",
    ),
    (
        "constexpr int kStep = 2;\n__device__ int step(int v) { return __popc(v) * kStep; }\n"
        + kernel("int i = threadIdx.x;", "{}", "float v = sqrtf(step(i));", "x[i] = v;", "#endif"),
        "#if __CUDA_ARCH__ >= 900",
        f"#if __CUDA_ARCH__ >= 900 || {ROCM}",
    ),
    (
        '{}\n#error "too old"\n#endif\n',
        "#if CUDART_VERSION < 11000",
        f"#if !{ROCM} && (CUDART_VERSION < 11000)",
    ),
    (
        "{}\n__device__ double atomicAdd(double* p, double v) { return *p += v; }\n#endif\n",
        "#if __CUDA_ARCH__ < 600",
        f"#if !{ROCM} && (__CUDA_ARCH__ < 600)",
    ),
]


@pytest.mark.parametrize(("code", "before", "after"), EDITS, ids=[each[1] for each in EDITS])
def test_a_guard_of_portable_code_is_edited_once(tmp_path, code, before, after):
    before, after = code.replace("{}", before), code.replace("{}", after)
    assert edited(before, found(tmp_path, before)) == after
    assert found(tmp_path, after) == []


def test_a_host_branch_that_only_computes_is_edited_without_a_warning(tmp_path):
    code = on_both(
        "#ifdef __CUDA_ARCH__", "return __popc(*x);", "#else", "return *x & 1;", "#endif"
    )
    [problem] = found(tmp_path, code)
    assert problem.listed is Listed.NEVER
    assert DEVICE in edited(code, [problem])


@pytest.mark.parametrize(
    "code",
    [
        kernel(AMPERE, "if (threadIdx.x >= n) { return; }", "#endif", "x[threadIdx.x] = 1;"),
        kernel(AMPERE, "if (n == 2) { *x = 2; return; }", "#endif", "if (n == 0) *x = 1;"),
        kernel("int s = 0;", AMPERE, "s = *x; x[1] = s;", "#endif", "if (s > n) x[1] = 0;"),
        kernel("float m = -INFINITY;", AMPERE, "m = max(*x, n);", "#endif", "*x = m;"),
        GET("\n" + either("return *x + 1;", "int unset; return unset;")),
        GET("\n" + either("return *x + 1;", "return __float2int_rn(0.f);")),
    ],
)
def test_code_that_only_looks_like_a_fallback_is_none(tmp_path, code):
    assert len(found(tmp_path, code)) == 1


def test_a_macro_that_the_script_defines_for_cuda_alone_is_a_guard(tmp_path):
    code = kernel("#ifdef WITH_BF16", "*x = n;", "#endif")
    assert found(tmp_path, code) == []
    [problem] = found(tmp_path, code, cuda_only_macros={"WITH_BF16": "1"})
    assert problem.finding.cause.startswith("The build script defines WITH_BF16 for CUDA alone")
    assert not problem.edits


@pytest.mark.parametrize(
    ("before", "work", "obstacle"),
    [
        ("", "*x = of_a_library(n);", "`of_a_library`"),
        ("", "*x = n * UNHEARD_OF;", "`UNHEARD_OF`"),
        ("", "#include <cuda/ptx>\n*x = n;", "<cuda/ptx>"),
        ("", f"#if __CUDA_ARCH__ < 900\n*x = n;\n#else\n{PTX}\n#endif", "inline assembly"),
        ("", "*x = cub::LaneId();", "`cub`"),
        ("", "atomicAdd((float2*)x, make_float2(1, 1));", "`atomicAdd`"),
        ("", "#define FAST\n*x = n;\n#endif\n#ifdef FAST", "FAST"),
        ("", "if (n) { *x = n;", "brace"),
        ("#include <cuda_fp16.h>", "half* h = (half*)x; *x = h[0] > h[1];", "operator on `half`"),
        ("", "float two[] = {n, 1}; *x = *two;", "narrowing"),
        ("namespace cuda {}", "*x = cuda::min(n, 1);", "`cuda`"),
        ("typedef __half real;", "atomicMax((real*)x, n);", "`atomicMax`"),
        (f"{REAL_GET}\n#define GET(x) get(x)", "*x = GET(x);", "inline assembly"),
        (f"struct A {{ {REAL_GET} }};", "*x = A().get(x);", "inline assembly"),
        (
            "__device__ int get(float* x) { return *x; }\n" + either(REAL_GET, ""),
            "*x = get(x);",
            "`get`, which another `#if` leaves out",
        ),
    ],
)
def test_the_fix_names_what_keeps_a_guard_from_being_edited(tmp_path, before, work, obstacle):
    code = f"{before}\n" + kernel(AMPERE, work, "#endif", "}" * work.count("{"))
    [problem] = found(tmp_path, code)
    assert obstacle in problem.finding.fix
    assert not problem.edits


def test_tests_of_the_old_platform_macro_are_renamed_all_or_none(tmp_path):
    first = "#ifdef __HIP_PLATFORM_HCC__\n#define ON_AMD\n#endif\n"
    code = first + kernel("#ifdef ON_AMD", "*x = n;", "#endif")
    assert "__HIP_PLATFORM_HCC__" not in edited(code, found(tmp_path, code))
    [problem] = found(tmp_path, first + kernel("#ifdef ON_AMD", "*x = hc::lane();", "#endif"))
    assert not problem.edits


@pytest.mark.heavy
def test_many_guards_in_one_function_cost_no_more_each(tmp_path):
    def seconds(count):
        code = kernel(*[f"{AMPERE}\natomicAdd(x, n);\n#endif\nx[1] += n;"] * count)
        started = time.process_time()
        assert len(found(tmp_path, code)) == count
        return time.process_time() - started

    assert seconds(1600) < 20 * seconds(200)


def test_hip_has_every_name_that_counts_as_portable(project, rocm):
    def declarations(header, names):
        used = "".join(f"using ::{name};\n" for name in sorted(names))
        return f"#include <cuda_runtime.h>\n#include <{header}>\nnamespace check {{\n{used}}}\n"

    sources = {
        "csrc/half.cu": declarations("cuda_fp16.h", portable_names.RUNTIME | portable_names.HALF),
        "csrc/bfloat16.cu": declarations("cuda_bf16.h", portable_names.BFLOAT16),
    }
    project.write(sources)
    run = project.run("build.each", "--backend", "rocm")
    assert run.code == 0, run


def test_the_edited_guards_compile(project, rocm):
    spaces = (
        f"namespace n{number} {{\n{code.replace('{}', before)}}}\n"
        for number, (code, before, _) in enumerate(EDITS)
    )
    project.write(
        {"csrc/a.cu": "#include <cuda_runtime.h>\n#include <cassert>\n" + "".join(spaces)}
    )
    assert project.run("port.fix", "--apply").code == 0
    run = project.run("build.each", "--backend", "rocm")
    assert run.code == 0, run
    assert "arch-guard" not in str(run.report)
