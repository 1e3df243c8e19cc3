"""Projects that CMake builds, read with the real CMake."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest

from kernelwright.base import process
from kernelwright.base.stamps import checksum
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.context.settings import read_settings
from kernelwright.knowledge.backends import ROCM
from kernelwright.toolchain.host import find_ninja
from support.files import write_files
from support.git import Clone
from support.libraries import value_in
from support.sources import MODULE, kernel
from support.stand_ins import faulty_compiler

pytestmark = pytest.mark.compiles

HEAD = "cmake_minimum_required(VERSION 3.21)\nproject(demo LANGUAGES CXX)\n"
CPU = "--backend=cpu"


def sources_of(run):
    assert run.code == 0, run
    checks = (check for check in run.report["checks"] if "sources" in check["data"])
    return {check["id"].partition(":")[2]: check["data"]["sources"] for check in checks}


def test_a_library_is_built_with_its_own_flags_and_the_libraries_that_it_links(project):
    lists = """
        enable_language(C)
        add_subdirectory(parts)
        configure_file(config.h.in config.h)
        add_custom_command(OUTPUT made.h DEPENDS made.in
          COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/made.in made.h)
        add_library(demo SHARED "csrc/a b.cpp" made.h $<TARGET_OBJECTS:objects>)
        target_include_directories(demo PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_definitions(demo PRIVATE "TEXT=\\"a $b\\"")
        target_link_libraries(demo PRIVATE archive)
        add_executable(tool csrc/unused.cpp)
    """
    parts = """
        add_library(archive STATIC archive.c)
        target_compile_definitions(archive PRIVATE PART=1)
        add_library(objects OBJECT objects.cpp)
        target_compile_options(objects PRIVATE -DPART=20)
    """
    main = """
        #include "config.h"
        #include "made.h"
        static_assert(sizeof TEXT == 5);
        extern "C" int archive(); int objects();
        extern "C" int value() { return archive() + objects() + CONFIGURED + MADE; }
    """
    files = {
        "CMakeLists.txt": f"{HEAD}set(NUMBER 300)\n{lists}",
        "parts/CMakeLists.txt": parts,
        "parts/archive.c": "int archive(void) { int new = PART; return new; }",
        "parts/objects.cpp": "int objects() { return PART; }",
        "config.h.in": "#define CONFIGURED @NUMBER@\n",
        "made.in": "#define MADE 4000\n",
        "csrc/a b.cpp": main,
        "csrc/unused.cpp": "#error not a part of the library",
    }
    run = project.write(files).run("build.full", "--strict")
    assert value_in(run.library) == 4321
    assert (
        value_in(project.write({"made.in": "#define MADE 5000\n"}).run("build.full").library)
        == 5321
    )
    assert project.run("build.clean").code == 0
    assert not (project.root / "build").exists()


LOOKS_AROUND = """
    option(OPTION "" OFF)
    file(STRINGS ../outside/strings STRINGS)
    file(SIZE ${CMAKE_SOURCE_DIR}/.sized SIZE)
    file(GLOB found ../outside/*.cpp)
    find_file(FOUND found.json PATHS ${CMAKE_SOURCE_DIR}/../outside)
    execute_process(COMMAND cat ${CMAKE_SOURCE_DIR}/../outside/said OUTPUT_VARIABLE SAID)
    set(name DEMO_NUMBER)
    file(WRITE ${CMAKE_BINARY_DIR}/written.h "${STRINGS} + ${SIZE} + ${SAID} + 0$ENV{${name}}")
    if(NOT FOUND AND NOT OPTION)
      file(WRITE ${CMAKE_BINARY_DIR}/optional.h "")
    endif()
    add_custom_command(OUTPUT made.h COMMAND cp ${CMAKE_SOURCE_DIR}/undeclared made.h)
    add_library(demo SHARED a.cpp made.h ${found})
    target_include_directories(demo PRIVATE ${CMAKE_BINARY_DIR})
"""
SUM = """
    extern "C" int value() { return
    #include "written.h"
    #include "made.h"
    #if !__has_include("optional.h")
      + 100000
    #endif
    ; }
"""


def test_whatever_cmake_looked_at_is_seen_again_and_only_a_change_compiles(project):
    def build(files, **env):
        run = project.write(files).run("build.full", CPU, "--no-verify", **env)
        return value_in(run.library), run.compiled

    inputs = {"../outside/strings": "0", ".sized": "", "../outside/said": "0", "undeclared": "+0"}
    assert build({"CMakeLists.txt": HEAD + LOOKS_AROUND, "a.cpp": SUM, **inputs}) == (0, ["a.cpp"])
    assert build({}) == (0, [])
    inputs = dict(zip(inputs, ("20", "x", "300", "+4000"), strict=True))
    assert build(inputs, DEMO_NUMBER=4) == (4325, ["a.cpp"])
    added = {"../outside/found.json": "", "../outside/b.cpp": ""}
    assert build(added) == (104321, ["../outside/b.cpp", "a.cpp"])
    (project.root / "../outside/found.json").unlink()
    assert build({"CMakeLists.txt": HEAD + LOOKS_AROUND.replace("OFF", "ON")})[0] == 104321


DOWNLOADS = """
    project(demo NONE)
    if(DEFINED ENV{DEMO_BREAKS})
      message(FATAL_ERROR "broken")
    endif()
    include(FetchContent)
    set(patch PATCH_COMMAND sh ${CMAKE_SOURCE_DIR}/patch.sh)
    FetchContent_Declare(moved URL $ENV{DEMO_URL} SOURCE_DIR ${CMAKE_BINARY_DIR}/a/moved)
    FetchContent_Declare(packed URL $ENV{DEMO_URL} URL_HASH SHA256=$ENV{DEMO_SUM} ${patch})
    FetchContent_Declare(cloned GIT_REPOSITORY $ENV{DEMO_ORIGIN} GIT_TAG v1 ${patch})
    FetchContent_MakeAvailable(moved packed cloned)
    foreach(name moved packed cloned)
      file(READ ${${name}_SOURCE_DIR}/text text)
      string(APPEND all "${text}")
    endforeach()
    message(FATAL_ERROR "read ${all}.")
"""


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("version", ["3.24", "3.30"])
def test_a_download_is_kept_wherever_it_went_and_is_patched_afresh(project, tmp_path, version):
    origin = Clone(type(project)(tmp_path / "origin").write({"text": "-"}))
    archive = shutil.make_archive(origin.project.root, "tar", origin.project.root)
    origin.git("init", "-q")
    origin.commit({})
    origin.git("tag", "v1")
    project.env |= {"DEMO_ORIGIN": str(origin.project.root), "DEMO_SUM": checksum(archive)}
    project.write({"CMakeLists.txt": f"cmake_minimum_required(VERSION {version}){DOWNLOADS}"})

    def read(word, **env):
        project.write({"patch.sh": f"printf {word} >> text"})
        return project.run("build.sources", CPU, **env).findings[0]["cause"].rpartition(": ")[2]

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        Thread(target=web.serve_forever, daemon=True).start()
        project.env["DEMO_URL"] = f"http://127.0.0.1:{web.server_port}/origin.tar"
        assert read("a") == "read --a-a."
        web.shutdown()
    shutil.rmtree(origin.project.root)
    assert read("b", DEMO_BREAKS=1) == "broken"
    assert read("b") == "read --b-b."


def test_a_checkout_that_stands_in_for_a_download_keeps_its_edits(project):
    own = Clone(type(project)(project.root / "own").write({"text": "committed"}))
    own.git("init", "-q")
    own.commit({})
    lists = """
        include(FetchContent)
        file(CREATE_LINK ${CMAKE_SOURCE_DIR}/own ${CMAKE_BINARY_DIR}/link SYMBOLIC)
        FetchContent_Declare(linked SOURCE_DIR ${CMAKE_BINARY_DIR}/link)
        FetchContent_Declare(above SOURCE_DIR ${CMAKE_BINARY_DIR}/../../../../own)
        FetchContent_MakeAvailable(linked above)
        add_library(demo SHARED a.cpp)
    """
    project.write({"CMakeLists.txt": HEAD + lists, "a.cpp": "", "own/text": "edited"})
    assert [project.run("build.sources", CPU).code for _ in range(2)] == [0, 0]
    assert (project.root / "own/text").read_text() == "edited"


def test_a_build_keeps_its_generated_files_while_another_task_configures(project):
    lists = 'file(WRITE ${CMAKE_BINARY_DIR}/${name}.cpp "int ${name};")\n'
    lists += "add_library(${name} SHARED ${CMAKE_BINARY_DIR}/${name}.cpp)\n"
    project.write({"CMakeLists.txt": f"{HEAD}foreach(name a b)\n{lists}endforeach()"})
    clear = f"rm -f {project.root}/build/kernelwright/cmake-*/build/?.cpp"
    compiler = faulty_compiler(project.root.parent / "c++", f'case "$*" in *obj/*) {clear};; esac')
    run = project.run("build.each", CPU, CXX=compiler)
    assert list(run.statuses.values()) == ["pass", "pass"], run


def test_a_cuda_project_is_tried_for_rocm_and_links_its_device_code(project, rocm, nvcc):
    lists = """
        cmake_minimum_required(VERSION 3.24)
        project(demo LANGUAGES CXX)
        find_package(Torch REQUIRED)
        set(CMAKE_CUDA_ARCHITECTURES native)
        set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
        add_library(part STATIC csrc/other.cpp)
        add_library(demo SHARED csrc/k.cu csrc/host.cpp)
        set_source_files_properties(csrc/other.cpp PROPERTIES LANGUAGE CUDA)
        set_target_properties(part PROPERTIES POSITION_INDEPENDENT_CODE ON)
        target_compile_definitions(demo PRIVATE BLOCK=256)
        string(APPEND CMAKE_CUDA_FLAGS " --use_fast_math -Xcompiler=-Wall,-DHOST_TOO")
        target_link_libraries(demo PRIVATE CUDA::cudart $<LINK_LIBRARY:WHOLE_ARCHIVE,part>)
    """
    use = "__device__ int other();\n__global__ void k(int* x) { *x = other(); }\n"
    files = {
        "CMakeLists.txt": lists,
        "csrc/k.cu": f"#include <cuda_runtime.h>\nstatic_assert(BLOCK == 256 && HOST_TOO);\n{use}",
        "csrc/other.cpp": "#include <cuda_runtime.h>\n__device__ int other() { return 1; }\n",
        "csrc/host.cpp": "#include <cuda_runtime_api.h>\ncudaStream_t stream;\n",
        "csrc/xpu.cpp": "#include <sycl/sycl.hpp>\n",
    }
    run = project.write(files).run("build.full", "--backend=rocm")
    assert (run.code, run.places) == (0, [("cuda-detection", "CMakeLists.txt", None)]), run
    assert run.report["artifacts"][0]["archs"] == ["gfx942"]
    run = project.run("build.full", "--backend=cuda", "--strict")
    assert (run.code, run.report["artifacts"][0]["archs"]) == (0, ["sm_80"]), run


def test_without_nvcc_the_finding_gives_the_command(project, tmp_path):
    lists = HEAD.replace("CXX", "CXX CUDA") + "add_library(demo SHARED k.cu)\n"
    project.write({"CMakeLists.txt": lists, "k.cu": kernel()})
    run = project.run("build.sources", "--backend=rocm", CUDA_HOME=tmp_path)
    assert (run.code, run.codes) == (1, ["missing-sdk-part"])
    assert "pip install 'cuda-toolkit[nvcc," in run.findings[0]["fix"]


HIP_KERNEL = kernel().replace("cuda_", "hip/hip_")
HOST_ONLY = "#ifdef __HIP__\n#error\n#endif\n"


def test_a_hip_project_is_not_hipified_and_each_flag_reaches_its_compiler(project, rocm):
    lists = """
        enable_language(HIP)
        find_package(hip REQUIRED)
        add_library(part OBJECT device.cpp)
        target_link_libraries(part PRIVATE hip::device)
        add_library(demo SHARED good.hip cuda.hip nvcc.hip marked.cpp host.cu)
        target_link_libraries(demo PRIVATE part)
        set_source_files_properties(marked.cpp PROPERTIES LANGUAGE HIP)
        set_source_files_properties(host.cu PROPERTIES LANGUAGE CXX)
        set_source_files_properties(nvcc.hip PROPERTIES COMPILE_OPTIONS --use_fast_math)
    """
    files = {"good.hip": HIP_KERNEL, "marked.cpp": HIP_KERNEL, "host.cu": HOST_ONLY}
    bad = {"cuda.hip": kernel(), "nvcc.hip": "", "device.cpp": ""}
    run = project.write({"CMakeLists.txt": HEAD + lists, **files, **bad}).run("build.each")
    verdicts = {name: run.statuses[f"build.each:{name}"] for name in (*files, *bad)}
    assert verdicts == dict.fromkeys(files, "pass") | dict.fromkeys(bad, "fail")
    assert "hip::device" in run.check("build.each:device.cpp")["findings"][0]["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("choice", "plain"),
    [
        ("set(CMAKE_CXX_COMPILER ${ROCM_PATH}/bin/hipcc)", HIP_KERNEL.replace("twice", "again")),
        ("", "#ifndef __clang__\n#error\n#endif\n" + HOST_ONLY),
    ],
    ids=["hipcc", "amdclang++"],
)
def test_a_cxx_compiler_of_rocm_compiles_what_it_would_in_the_projects_build(
    project, rocm, choice, plain
):
    lists = f"""
        {choice}
        find_package(hip REQUIRED)
        set(CMAKE_POSITION_INDEPENDENT_CODE ON)
        add_library(part OBJECT device.cpp)
        target_link_libraries(part PRIVATE hip::device)
        add_library(demo SHARED plain.cpp)
        target_link_libraries(demo PRIVATE part)
    """
    project.write({"CMakeLists.txt": HEAD + lists, "device.cpp": HIP_KERNEL, "plain.cpp": plain})
    run = project.run("build.full", CMAKE_ARGS="-DCMAKE_CXX_COMPILER=amdclang++")
    assert (run.code, run.report["artifacts"][0]["archs"]) == (0, ["gfx942"]), run


def own_build(project, goal, *options):
    """Whether `cmake --build` makes the target, in the folder `own` beside the project."""
    folder = project.root.parent / "own"
    if not folder.exists():
        ninja = f"-DCMAKE_MAKE_PROGRAM={find_ninja()}"
        words = [CMAKE, project.root, "-B", folder, "-GNinja", ninja, "-DCMAKE_BUILD_TYPE=Release"]
        subprocess.run([*words, *options], check=True)
    return subprocess.run([CMAKE, "--build", folder, "-t", goal], check=False).returncode == 0


@pytest.mark.slow
def test_a_source_has_only_the_headers_and_macros_that_its_target_asks_for(project, rocm):
    import torch

    includes = {
        "hip": "#include <hip/hip_runtime_api.h>\n",
        "python": "#include <Python.h>\n",
        "torch": "#include <c10/macros/Export.h>\n",
        "api": "#if !__has_include(<torch/torch.h>)\n#error\n#endif\n",
        "macros": "#if !defined(USE_ROCM) && !defined(TORCH_EXTENSION_NAME)\n#error\n#endif\n",
    }
    # Each target, with what it includes, how it asks, and whether it compiles.
    cases = {
        **{f"bare_{name}": (name, "link_libraries(@ m)", False) for name in includes},
        "linked_hip": ("hip", "link_libraries(@ hip::host)", True),
        "linked_python": ("python", "link_libraries(@ Python::Module)", True),
        "linked_torch": ("api", "link_libraries(@ torch)", True),
        "no_platform": ("hip", "include_directories(@ ${hip_INCLUDE_DIRS})", False),
        "one_folder": ("api", "include_directories(@ ${TORCH_INSTALL_PREFIX}/include)", False),
        "by_option": ("torch", "compile_options(@ -I${TORCH_INSTALL_PREFIX}/include)", True),
        "named": ("macros", "compile_definitions(@ TORCH_EXTENSION_NAME=named)", True),
    }
    lists = HEAD + "find_package(hip REQUIRED)\nfind_package(Torch REQUIRED)\n"
    lists += "find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)\n"
    for name, (included, asks, _) in cases.items():
        project.write({f"{name}.cpp": includes[included]})
        lists += (
            f"add_library({name} OBJECT {name}.cpp)\ntarget_link_libraries(demo PRIVATE {name})\n"
        )
        lists += f"target_{asks.replace('@', f'{name} PRIVATE')}\n"
    # These stand for a ROCm machine: its torch, its hipBLAS and its /opt/rocm.
    elsewhere = """
        add_library(demo SHARED with_torch.cpp)
        target_link_libraries(demo PRIVATE torch blas usual)
        add_library(blas OBJECT blas.cpp)
        target_link_libraries(blas PRIVATE $<TARGET_NAME_IF_EXISTS:roc::hipblas>)
        add_library(usual OBJECT usual.cpp)
        target_compile_options(usual PRIVATE -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include)
    """
    overlay = "#if !__has_include(<c10/hip/HIPStream.h>)\n#error\n#endif\n"
    files = dict.fromkeys(("blas.cpp", "usual.cpp"), includes["hip"])
    files["with_torch.cpp"] = includes["hip"] + includes["macros"] + overlay
    lists = lists.replace("add_library", f"{elsewhere}add_library", 1)
    run = project.write({"CMakeLists.txt": lists, **files}).run("build.each", "--backend=rocm")
    assert {run.statuses[f"build.each:{name}"] for name in files} == {"pass"}, run
    prefixes = f"-DCMAKE_PREFIX_PATH={torch.utils.cmake_prefix_path};{rocm.parent}/tree/usr"
    for name, (_, _, compiles) in cases.items():
        own = own_build(project, name, prefixes, f"-DPython_EXECUTABLE={sys.executable}")
        assert (own, run.statuses[f"build.each:{name}.cpp"] == "pass") == (compiles, compiles), name
    for name, target in {"hip": "hip::host", "python": "Python::Module", "torch": "torch"}.items():
        (finding,) = run.check(f"build.each:bare_{name}.cpp")["findings"]
        assert (finding["code"], f"with {target}" in finding["fix"]) == ("missing-header", True)


def link_verdicts(project, names, *options):
    """For each of these libraries, whether it links in the project's own build, and here."""
    run = project.run("build.full", "--no-verify", *options)
    assert not [id for id, status in run.statuses.items() if status == "fail" and "link" not in id]
    built = {Path(each["path"]).stem: each["path"] for each in run.report["artifacts"]}
    return {name: (own_build(project, name), name in built) for name in names}, built, run


@pytest.mark.slow
def test_code_that_is_not_position_independent_fails_where_its_own_link_does(project):
    # Each library, with the kind, source and property of its part, and whether it links.
    cases = {
        "archive": ("STATIC global.cpp", "", False),
        "objects": ("OBJECT global.cpp", "", False),
        "harmless": ("STATIC plain.cpp", "", True),
        "asked": ("STATIC global.cpp", "POSITION_INDEPENDENT_CODE", True),
        "optimised": ("OBJECT global.cpp", "INTERPROCEDURAL_OPTIMIZATION", True),
    }
    lists = "".join(
        f"""add_library({name}_part {part})
        set_property(TARGET {name}_part PROPERTY {setting or "UNUSED"} ON)
        add_library({name} MODULE a.cpp)
        target_link_libraries({name} PRIVATE {name}_part)
        """
        for name, (part, setting, _) in cases.items()
    )
    files = {
        "a.cpp": 'int part(); extern "C" int value() { return part(); }',
        "global.cpp": "int count; int part() { return ++count; }",
        "plain.cpp": "int part() { return 1; }",
    }
    project.write({"CMakeLists.txt": HEAD + lists, **files})
    verdicts, _, run = link_verdicts(project, cases, CPU)
    assert verdicts == {name: (links, links) for name, (_, _, links) in cases.items()}, run
    assert all("POSITION_INDEPENDENT_CODE" in each["fix"] for each in run.findings), run
    project.write({"CMakeLists.txt": HEAD + "add_library(alone STATIC a.cpp global.cpp)"})
    assert value_in(project.run("build.full", CPU).library) == 1


@pytest.mark.slow
def test_the_linker_takes_from_a_static_library_what_it_does_in_the_projects_build(project):
    # Each library, with what it links and the value that it then has. None if it does not link.
    cases = {
        "needed": ("parts", 1),
        "first": ("other parts", 2),
        "whole": ("$<LINK_LIBRARY:WHOLE_ARCHIVE,registers> parts", 11),
        "by_options": ("-Wl,--whole-archive registers -Wl,--no-whole-archive parts", 11),
        "in_one_word": (
            "-Wl,--whole-archive,$<TARGET_FILE:registers>,--no-whole-archive parts",
            11,
        ),
        "one_file_twice": ("objects again parts", None),
        "twice": ("-Wl,--whole-archive parts -Wl,--no-whole-archive", None),
    }
    lists = """
        set(CMAKE_POSITION_INDEPENDENT_CODE ON)
        add_library(objects OBJECT registers.cpp)
        add_library(again OBJECT registers.cpp)
        add_library(registers STATIC $<TARGET_OBJECTS:objects>)
        add_library(parts STATIC one.cpp two.cpp registers.cpp)
        add_library(other STATIC two.cpp)
        set_target_properties(other PROPERTIES PREFIX "" SUFFIX .lib OUTPUT_NAME "an other")
    """
    for name, (linked, _) in cases.items():
        lists += f"add_library({name} MODULE a.cpp)\ntarget_link_libraries({name} {linked})\n"
    lists += "add_dependencies(in_one_word registers)"
    files = {
        "a.cpp": 'int added, part(); extern "C" int value() { return added + part(); }',
        "one.cpp": "int part() { return 1; }",
        "two.cpp": "int part() { return 2; }",
        "registers.cpp": "extern int added; int registered = added += 10;",
    }
    project.write({"CMakeLists.txt": HEAD + lists, **files})
    verdicts, built, run = link_verdicts(project, cases, CPU)
    for name, (_, value) in cases.items():
        assert verdicts[name] == (bool(value), bool(value)), run
        if value:
            own = project.root.parent / f"own/lib{name}.so"
            assert (value_in(own), value_in(built[name])) == (value, value), name
    project.write({"two.cpp": "int part() { return 3; }"}).run("build.full", CPU)
    assert value_in(built["first"]) == 3


def test_a_hip_project_configures_with_the_systems_cmake(project, rocm, monkeypatch):
    """Before 3.28, as in Debian 12, CMake looks for HIP's package in one place only."""
    cmake = shutil.which("cmake", path="/usr/bin") or CMAKE
    monkeypatch.setattr(process, "own_program", {"cmake": cmake, "ninja": find_ninja()}.get)
    lists = HEAD.replace("CXX", "HIP") + "add_library(demo SHARED k.hip)\n"
    project.write({"CMakeLists.txt": lists, "k.hip": ""})
    (extension,) = read_project(
        Context(read_settings({"project": str(project.root)})), ROCM
    ).extensions
    assert [source.on_device for source in extension.sources] == [True]


def test_a_missing_compiler_is_blamed_on_the_machine(project, tmp_path):
    lists = HEAD.replace("CXX", "HIP") + "add_library(demo SHARED k.hip)\n"
    project.write({"CMakeLists.txt": lists, "k.hip": ""})
    bare = {"KERNELWRIGHT_CACHE_DIR": tmp_path / "empty", "_KERNELWRIGHT_SYSTEM_ROOT": tmp_path}
    assert project.run("build.sources", "--backend=rocm", **bare).codes == ["no-toolchain"]
    project.write({"CMakeLists.txt": f"set(CMAKE_CXX_COMPILER /absent/hipcc)\n{HEAD}"})
    assert project.run("build.sources", CPU).codes == ["host-toolchain"]


def test_a_source_gets_the_standard_of_its_own_build_and_not_torchs(project):
    default = subprocess.check_output(["c++", "-xc++", "-E", "-P", "-"], input=b"__cplusplus")
    source = b'static_assert(__cplusplus == %s, "");' % default.strip()
    project.write({"CMakeLists.txt": HEAD + "add_library(demo SHARED a.cpp)", "a.cpp": source})
    assert project.run("build.each", CPU).code == 0


@pytest.mark.slow
def test_the_kernels_of_cuda_add_library_get_all_their_flags(project, rocm, nvcc):
    lists = """
        find_package(CUDA REQUIRED)
        list(APPEND CUDA_NVCC_FLAGS -DALWAYS=1 --use_fast_math)
        set(CUDA_NVCC_FLAGS_RELEASE -DRELEASE=2)
        cuda_include_directories("${CMAKE_SOURCE_DIR}/own headers")
        cuda_add_library(demo SHARED k.cu OPTIONS -DOPTION=3)
    """
    checks = "static_assert(ALWAYS == 1 && RELEASE == 2 && OPTION == 3 && NDEBUG);\n"
    files = {"k.cu": '#include "checks.h"\n' + kernel(), "own headers/checks.h": checks}
    project.write({"CMakeLists.txt": HEAD + lists, **files})
    for backend in ("rocm", "cuda"):
        run = project.run("build.each", f"--backend={backend}")
        assert run.check("build.each:k.cu")["status"] == "pass", run


@pytest.mark.slow
def test_the_kernels_of_hip_add_library_are_compiled(project, rocm):
    lists = """
        list(APPEND CMAKE_MODULE_PATH ${ROCM_PATH}/lib/cmake/hip)
        find_package(HIP MODULE REQUIRED)
        set(HIP_HIPCC_FLAGS -DFLAG=1)
        set_source_files_properties(k.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
        hip_add_library(demo SHARED k.cpp)
    """
    project.write({"CMakeLists.txt": HEAD + lists, "k.cpp": HIP_KERNEL + "static_assert(FLAG);"})
    run = project.run("build.each")
    assert run.statuses == {"build.each:k.cpp": "pass"}, run


def test_kernels_that_an_option_leaves_out_are_not_passed_in_silence(project, tmp_path):
    lists = HEAD + 'option(WITH_GPU "" OFF)\nadd_library(demo SHARED a.cpp)\n'
    run = project.write({"CMakeLists.txt": lists, "a.cpp": "", "k.hip": ""}).run("build.sources")
    assert run.codes == ["no-kernels"]
    assert "-DWITH_GPU=OFF" in run.findings[0]["fix"]


def test_what_does_not_configure_fails_though_there_are_bare_folders(project):
    files = {"sub/CMakeLists.txt": '\nmessage(FATAL_ERROR "no luck")', "csrc/a.cpp": ""}
    project.write({"CMakeLists.txt": HEAD + "add_subdirectory(sub)", **files})
    run = project.run("build.sources", CPU)
    assert (run.code, run.places) == (1, [("script-failed", "sub/CMakeLists.txt", 2)])
    assert "no luck" in run.findings[0]["cause"]
    run = project.write({"sub/CMakeLists.txt": "find_package(Gone REQUIRED)"}).run("build.sources")
    assert (run.code, run.places) == (1, [("missing-sdk-part", "sub/CMakeLists.txt", 1)])


def test_an_error_in_the_rocm_build_is_not_covered_by_the_cuda_build(project, rocm, nvcc):
    lists = """if(ROCM_PATH)
          add_library(demo SHARED cuda/misspelt.cpp)
        else()
          enable_language(CUDA)
          add_library(demo SHARED cuda/k.cu)
        endif()
    """
    run = project.write({"CMakeLists.txt": HEAD + lists, "cuda/k.cu": ""}).run("build.sources")
    assert (run.code, run.places) == (1, [("script-failed", "CMakeLists.txt", 4)])


def test_a_configure_that_hangs_is_ended(project):
    lists = "project(demo NONE)\nexecute_process(COMMAND sleep 600)\n"
    project.write({"CMakeLists.txt": lists, "csrc/a.cpp": ""})
    assert project.run("env.gpus").code == 0  # torch's facts take longer than the limit below.
    run = project.run("build.sources", CPU, "--timeout=3")
    assert (run.code, run.codes) == (124, ["timeout"])


PYTHON_MODULE = """
    find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
    Python_add_library(ops MODULE WITH_SOABI ../a.cpp)
    set_target_properties(ops PROPERTIES OUTPUT_NAME _C)
    target_compile_definitions(ops PRIVATE TORCH_EXTENSION_NAME=_C)
    if(NOT ASKED STREQUAL "a;b" OR NOT CMAKE_CXX_FLAGS STREQUAL "-DSET")
      message(FATAL_ERROR "ASKED is ${ASKED}")
    endif()
    install(TARGETS ops DESTINATION .)
"""
SETUP = """
import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class CMakeBuild(build_ext):
    def build_extension(self, ext):
        os.makedirs(self.build_temp)
        source = os.path.abspath("native")
        os.environ["CXXFLAGS"] = "-DSET"
        {call}
        raise SystemExit("the build went on")

setup(name="pkg", ext_modules=[Extension("pkg._C", [])], cmdclass=dict(build_ext=CMakeBuild))
"""
CMAKE = str(Path(sys.executable).with_name("cmake"))
DRIVERS = {
    "scikit-build-core": {
        "pyproject.toml": '[tool.scikit-build]\ncmake.source-dir = "native"\n'
        'cmake.define.ASKED = ["a", "b"]\nwheel.install-dir = "pkg"\nenv.CXXFLAGS = "-DSET"'
    },
    "its overrides": {
        "pyproject.toml": """
            [tool.scikit-build]
            cmake.define.ASKED = "overridden"
            [[tool.scikit-build.overrides]]
            if.platform-system = "linux"
            cmake.source-dir = "native"
            cmake.define.ASKED = ["a", "b"]
            wheel.install-dir = "pkg"
            env.CXXFLAGS = "-DSET"
            [[tool.scikit-build.overrides]]
            if.env.DEMO_UNSET = true
            cmake.args = ["-DASKED=wrong"]
        """
    },
    "a list": {
        "setup.py": SETUP.format(
            call=f'subprocess.run([{CMAKE!r}, source, "-D", "ASKED=a;b", "-G", "Xcode"], cwd=self.build_temp)'
        )
    },
    "a shell": {
        "setup.py": SETUP.format(
            call="""os.system(f"cd {self.build_temp} && cmake '-DASKED=a;b' {source} && make")"""
        )
    },
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_module_gets_the_options_and_the_place_that_its_driver_gives(project, driver):
    files = {"native/CMakeLists.txt": HEAD + PYTHON_MODULE, "a.cpp": MODULE, "pkg/__init__.py": ""}
    run = project.write({**files, **DRIVERS[driver]}).run("build.develop", "--strict")
    assert run.code == 0, run
    assert project.python("-B", "-c", "from pkg import _C; print(_C.answer)").stdout == "42\n"
    assert [path.name for path in (project.root / "build").iterdir()] == ["kernelwright"]


def test_overrides_are_refused_without_scikit_build_core_if_they_matter(project, tmp_path):
    write_files(tmp_path / "site", {"scikit_build_core.py": "raise ModuleNotFoundError"})
    project.write({"CMakeLists.txt": HEAD + "add_library(demo SHARED a.cpp)", "a.cpp": ""})

    def codes(setting):
        override = f'[[tool.scikit-build.overrides]]\nif.state = "wheel"\n{setting}'
        project.write({"pyproject.toml": override})
        return project.run("build.sources", CPU, PYTHONPATH=tmp_path / "site").codes

    assert codes("cmake.define.MORE = true") == ["host-toolchain"]
    assert codes("build.verbose = true") == []


def test_the_project_is_found_from_a_folder_with_a_list_of_its_own(project):
    files = {"CMakeLists.txt": "project(demo NONE)", "sub/CMakeLists.txt": ""}
    inner = type(project)(project.write(files).root / "sub")
    assert f"{project.root} holds no extension" in inner.run("build.sources", CPU).output


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["OBJECT", "STATIC"])
def test_a_source_is_compiled_for_each_target_that_has_flags_of_its_own(project, kind):
    lists = f"""
        foreach(type char int)
          add_library(for_${{type}} {kind} k.cpp)
          target_compile_definitions(for_${{type}} PRIVATE T=${{type}})
        endforeach()
        add_library(unlinked OBJECT unlinked.cpp)
        add_library(demo SHARED a.cpp)
        target_link_libraries(demo PRIVATE for_char for_int)
        add_dependencies(demo unlinked)
    """
    main = "int f(char); int f(int);\nextern \"C\" int value() { return 10 * f('a') + f(1); }"
    files = {"a.cpp": main, "k.cpp": "int f(T) { return sizeof(T); }", "unlinked.cpp": "#error"}
    run = project.write({"CMakeLists.txt": HEAD + lists, **files}).run("build.full", "--strict")
    assert value_in(run.library) == 14
    run = project.write({"k.cpp": "\nstatic_assert(sizeof(T) == 1);"}).run("build.each")
    assert [place[1:] for place in run.places] == [("k.cpp", 2)]


def test_sources_beside_the_list_or_behind_a_link_are_seen(project, tmp_path):
    lists = HEAD + "file(GLOB found ../linked/*.cpp)\nadd_library(demo SHARED ${found})"
    settings = '[tool.scikit-build]\ncmake.source-dir = "cmake"'
    project.write({"cmake/CMakeLists.txt": lists, "pyproject.toml": settings, "k.hip": ""})
    (outside := tmp_path / "outside").mkdir()
    (project.root / "linked").symlink_to(outside)
    for names in (["a.cpp"], ["a.cpp", "b.cpp"]):
        (outside / names[-1]).touch()
        run = project.run("build.sources")
        assert run.codes == ["no-kernels"]
        assert list(sources_of(run).values()) == [[f"linked/{name}" for name in names]]


def test_kernels_that_no_extension_links_get_a_warning(project, rocm):
    lists = """
        enable_language(HIP)
        add_library(kernels STATIC k.hip)
        add_library(demo SHARED a.cpp)
    """
    run = project.write({"CMakeLists.txt": HEAD + lists, "a.cpp": "", "k.hip": ""})
    assert "the target kernels are not checked" in run.run("build.sources").output


def test_a_module_stays_the_extension_and_keeps_its_libraries_and_link_options(project):
    lists = """
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        add_library(_C SHARED a.cpp)
        set_target_properties(_C PROPERTIES PREFIX "" COMPILE_DEFINITIONS TORCH_EXTENSION_NAME=_C)
        target_link_libraries(_C PRIVATE Python::Module ${CMAKE_SOURCE_DIR}/libtorch_helper.so)
        target_link_options(_C PRIVATE "SHELL:-z nodelete" "SHELL:-Xlinker -soname -Xlinker named")
        install(TARGETS _C DESTINATION pkg)
        add_library(for_tests SHARED helper.cpp)
        target_link_libraries(for_tests PRIVATE _C)
    """
    files = {
        "CMakeLists.txt": HEAD + lists,
        "pyproject.toml": '[tool.scikit-build]\nwheel.packages = ["python/pkg"]',
        "a.cpp": f"{MODULE}\nint helper(); int used = helper();",
        "helper.cpp": "int helper() { return 1; }",
        "k.hip": "",
    }
    library = ["c++", "-shared", "-fPIC", "helper.cpp", "-o", "libtorch_helper.so"]
    subprocess.run(library, cwd=project.write(files).root, check=True)
    assert "wrote python/pkg/_C.so" in (run := project.run("build.develop")).output, run
    use = "from pkg import _C; print(_C.answer)"
    assert project.python("-c", use, PYTHONPATH="python").stdout == "42\n"
    dynamic = subprocess.check_output(["readelf", "-d", project.root / "python/pkg/_C.so"])
    assert b"NODELETE" in dynamic
    assert b"[named]" in dynamic


def test_a_system_folder_of_install_is_not_taken_for_a_package(project):
    lists = HEAD + "add_library(demo SHARED a.cpp)\ninstall(TARGETS demo)"
    project.write({"CMakeLists.txt": lists, "a.cpp": "int a;", "lib/libdemo.so": "mine"})
    assert "wrote nothing" in project.run("build.develop").output
    assert (project.root / "lib/libdemo.so").read_text() == "mine"


def test_no_word_of_cmake_args_goes_unused_in_silence(project):
    lists = HEAD + 'option(MORE "" OFF)\nadd_library(demo SHARED a.cpp)'

    def read(words):
        settings = f"[tool.kernelwright]\ncmake-args = {words}"
        project.write({"CMakeLists.txt": lists, "a.cpp": "", "pyproject.toml": settings})
        return project.run("build.sources", CPU)

    run = read(["MORE=ON"])
    assert (run.code, "'MORE=ON' is not -DNAME=VALUE" in run.output) == (2, True)
    (finding,) = read(["-D", "MORE=ON", "-DMOER=ON"]).findings
    assert "never reads MOER" in finding["cause"]
