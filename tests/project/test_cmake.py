"""Projects that CMake builds, read with the real CMake."""

import shutil
import subprocess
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


def test_kernels_that_no_extension_links_get_a_warning(project):
    lists = """
        add_library(kernels STATIC k.hip)
        set_source_files_properties(k.hip PROPERTIES LANGUAGE CXX)
        add_library(demo SHARED a.cpp)
    """
    run = project.write({"CMakeLists.txt": HEAD + lists, "a.cpp": "", "k.hip": ""})
    assert "the target kernels are not checked" in run.run("build.sources", CPU).output


def test_a_module_stays_the_extension_and_keeps_its_libraries_and_link_options(project):
    lists = """
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        add_library(_C SHARED a.cpp)
        set_target_properties(_C PROPERTIES PREFIX "")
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
