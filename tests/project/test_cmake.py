"""Projects that CMake builds, read with the real CMake."""

import shutil
import sys
from pathlib import Path

import pytest

from support import MODULE, kernel, value_in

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


def test_cmake_runs_again_only_for_a_change_and_forgets_old_defaults(project):
    lists = (
        HEAD
        + """
        option(MORE "" OFF)
        file(GLOB found src/*.cpp)
        add_library(demo SHARED ${found} $ENV{DEMO_SOURCE})
        if(MORE)
          target_sources(demo PRIVATE more.cpp)
        endif()
    """
    )
    project.write({"CMakeLists.txt": lists, "src/a.cpp": "", "more.cpp": "", "env.cpp": ""})

    def read(**env):
        return sorted(sources_of(project.run("build.sources", CPU, **env))["demo"])

    assert read() == ["src/a.cpp"]
    (log,) = project.root.glob("build/kernelwright/cmake-*/configure.log")
    log.unlink()
    project.write({"src/a.cpp": "// edited"})
    assert (read(), log.exists()) == (["src/a.cpp"], False)
    project.write({"src/b.cpp": ""})
    assert read() == ["src/a.cpp", "src/b.cpp"]
    assert "env.cpp" in read(DEMO_SOURCE="env.cpp")
    project.write({"CMakeLists.txt": lists.replace("OFF", "ON")})
    assert "more.cpp" in read(DEMO_SOURCE="env.cpp")


def test_a_cuda_project_is_tried_for_rocm_and_links_its_device_code(project, rocm, nvcc):
    lists = """
        cmake_minimum_required(VERSION 3.24)
        project(demo LANGUAGES CXX)
        find_package(Torch REQUIRED)
        set(CMAKE_CUDA_ARCHITECTURES native)
        add_library(demo SHARED csrc/k.cu csrc/other.cpp)
        set_source_files_properties(csrc/other.cpp PROPERTIES LANGUAGE CUDA)
        set_target_properties(demo PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        target_compile_definitions(demo PRIVATE BLOCK=256)
        target_compile_options(demo PRIVATE --use_fast_math -Xcompiler=-Wall,-DHOST_TOO)
        target_link_libraries(demo PRIVATE CUDA::cudart)
    """
    use = "__device__ int other();\n__global__ void k(int* x) { *x = other(); }\n"
    files = {
        "CMakeLists.txt": lists,
        "csrc/k.cu": f"#include <cuda_runtime.h>\nstatic_assert(BLOCK == 256 && HOST_TOO);\n{use}",
        "csrc/other.cpp": "#include <cuda_runtime.h>\n__device__ int other() { return 1; }\n",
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


def test_a_hip_project_is_not_hipified(project, rocm):
    lists = HEAD.replace("CXX", "HIP") + "add_library(demo SHARED good.hip bad.hip)\n"
    files = {"good.hip": kernel().replace("cuda_", "hip/hip_"), "bad.hip": kernel()}
    run = project.write({"CMakeLists.txt": lists, **files}).run("build.each")
    assert run.statuses == {"build.each:good.hip": "pass", "build.each:bad.hip": "fail"}


def test_kernels_that_an_option_leaves_out_are_not_passed_in_silence(project, tmp_path):
    lists = HEAD + 'option(WITH_GPU "" OFF)\nadd_library(demo SHARED a.cpp)\n'
    run = project.write({"CMakeLists.txt": lists, "a.cpp": "", "k.hip": ""}).run("build.sources")
    assert run.codes == ["no-kernels"]
    assert "-DWITH_GPU=OFF" in run.findings[0]["fix"]


def test_what_does_not_configure_gives_way_to_bare_folders_with_a_warning(project):
    files = {"sub/CMakeLists.txt": '\nmessage(FATAL_ERROR "no luck")', "csrc/a.cpp": ""}
    project.write({"CMakeLists.txt": HEAD + "add_subdirectory(sub)", **files})
    run = project.run("build.sources", CPU)
    assert (sources_of(run), run.places) == (
        {"demo": ["csrc/a.cpp"]},
        [("passed-over", "sub/CMakeLists.txt", 2)],
    )
    assert "no luck" in run.findings[0]["cause"]
    shutil.rmtree(project.root / "csrc")
    run = project.write({"sub/CMakeLists.txt": "find_package(Gone REQUIRED)"}).run("build.sources")
    assert (run.code, run.places) == (1, [("missing-sdk-part", "sub/CMakeLists.txt", 1)])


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
    if(NOT ASKED STREQUAL "a;b")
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
        {call}
        raise SystemExit("the build went on")

setup(name="pkg", ext_modules=[Extension("pkg._C", [])], cmdclass=dict(build_ext=CMakeBuild))
"""
CMAKE = str(Path(sys.executable).with_name("cmake"))
DRIVERS = {
    "scikit-build-core": {
        "pyproject.toml": '[tool.scikit-build]\ncmake.source-dir = "native"\n'
        'cmake.define.ASKED = ["a", "b"]\nwheel.install-dir = "pkg"\n'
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


def test_the_project_is_found_from_a_folder_with_a_list_of_its_own(project):
    files = {"CMakeLists.txt": "project(demo NONE)", "sub/CMakeLists.txt": ""}
    inner = type(project)(project.write(files).root / "sub")
    assert f"{project.root} holds no extension" in inner.run("build.sources", CPU).output
