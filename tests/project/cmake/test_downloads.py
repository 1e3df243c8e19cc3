"""What FetchContent and ExternalProject bring, from one task to the next."""

import shutil
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from support.files import write_files
from support.git import Clone

pytestmark = pytest.mark.compiles
versions = pytest.mark.parametrize("version", ["3.24", "3.30"])

HEAD = """
    project(demo CXX)
    include(FetchContent)
    include(ExternalProject)
    set(here ${CMAKE_SOURCE_DIR})
    set(patch PATCH_COMMAND sh -c "printf p >> text")
    set(no_build CONFIGURE_COMMAND true BUILD_COMMAND true INSTALL_COMMAND)
    add_library(demo SHARED a.cpp)
"""


def write_lists(project, version, lists):
    text = f"cmake_minimum_required(VERSION {version}){HEAD}{lists}"
    project.write({"CMakeLists.txt": text, "a.cpp": ""})


def pack(folder, text):
    write_files(folder, {"text": text})
    shutil.make_archive(folder, "tar", folder)


def configure(project):
    run = project.run("build.sources", "--backend=cpu")
    assert run.code == 0, run


@pytest.mark.slow_after(1)
@versions
def test_a_dependency_among_the_sources_is_left_alone_until_it_is_gone(project, version):
    lists = """
        FetchContent_Declare(packed URL ${here}/dep.tar SOURCE_DIR ${here}/deps/packed ${patch})
        FetchContent_Declare(cloned GIT_REPOSITORY ${here}/dep GIT_TAG v1 UPDATE_DISCONNECTED 1
          SOURCE_DIR ${here}/deps/cloned ${patch})
        FetchContent_MakeAvailable(packed cloned)
        ExternalProject_Add(external URL ${here}/dep.tar SOURCE_DIR ${here}/deps/external ${patch}
          ${no_build} cp <SOURCE_DIR>/text ${CMAKE_BINARY_DIR}/installed)
        add_dependencies(demo external)
    """
    write_lists(project, version, lists)
    pack(project.root / "dep", "-")
    origin = Clone(type(project)(project.root / "dep"))
    origin.git("init", "-q")
    origin.commit({})
    origin.git("tag", "v1")
    folders = [project.root / "deps" / name for name in ("packed", "cloned", "external")]

    def texts():
        configure(project)
        installed = project.root.glob("build/kernelwright/cmake-*/build/installed")
        return [path.read_text() for path in (*(each / "text" for each in folders), *installed)]

    assert texts() == ["-p"] * 4
    for folder in folders:
        (folder / "text").write_text("mine")
    assert texts() == texts() == ["mine"] * 4
    shutil.rmtree(project.root / "deps")
    assert texts() == ["-p"] * 4


@pytest.mark.slow_after(1)
@versions
def test_a_dependency_in_the_build_folder_is_unpacked_afresh(project, version):
    lists = """
        FetchContent_Declare(packed URL ${here}/dep.tar)
        FetchContent_Declare(copied URL ${here}/dep)
        FetchContent_Declare(served URL $ENV{DEMO_URL} ${patch})
        FetchContent_MakeAvailable(packed copied served)
        foreach(name packed copied served)
          file(APPEND ${${name}_SOURCE_DIR}/text e)
        endforeach()
        ExternalProject_Add(external URL $ENV{DEMO_URL} SOURCE_DIR _deps/external-src ${patch}
          ${no_build} true)
        add_dependencies(demo external)
    """
    write_lists(project, version, lists.replace(" _deps", " ${CMAKE_BINARY_DIR}/_deps"))

    def texts(text):
        pack(project.root / "dep", text)
        configure(project)
        paths = project.root.glob("build/kernelwright/cmake-*/build/_deps/*-src/text")
        return {path.parent.name.removesuffix("-src"): path.read_text() for path in paths}

    handler = partial(SimpleHTTPRequestHandler, directory=project.root)
    with HTTPServer(("127.0.0.1", 0), handler) as web:
        Thread(target=web.serve_forever, daemon=True).start()
        project.env["DEMO_URL"] = f"http://127.0.0.1:{web.server_port}/dep.tar"
        assert texts("1") == {"packed": "1e", "copied": "1e", "served": "1pe", "external": "1p"}
        assert texts("2") == {"packed": "2e", "copied": "2e", "served": "1pe", "external": "1p"}
        web.shutdown()
