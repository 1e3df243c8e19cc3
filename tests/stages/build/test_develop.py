"""build.develop: the modules where the package imports them, and never a cross build."""

import subprocess
import sysconfig

import pytest

from kernelwright.project.script.declarations import placement_of
from support.libraries import value_in
from support.sources import MODULE, kernel

pytestmark = pytest.mark.compiles

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import CppExtension, CUDAExtension
setup(package_dir={{"": "lib"}}, ext_modules=[{}])
"""


def written(project):
    files = (path.relative_to(project.root) for path in project.root.rglob("*.so"))
    return sorted(str(path) for path in files if path.parts[0] != "build")


@pytest.mark.slow
def test_modules_go_where_setup_py_puts_them_and_a_failure_changes_none(project):
    setup = SETUP.format('CppExtension("pkg.sub._C", ["a.cpp"], py_limited_api=True)')
    older = "lib/pkg/sub/_C" + sysconfig.get_config_var("EXT_SUFFIX")
    run = project.write({"setup.py": setup, "a.cpp": MODULE, older: ""}).run("build.develop")
    assert (run.code, run.places, written(project)) == (1, [("file-system", older, None)], [older])
    (project.root / older).unlink()
    project.write({"setup.py": setup.replace("True", "False")})
    assert (project.run("build.develop").code, written(project)) == (0, [older])
    run = project.write({"setup.py": setup}).run("build.develop")
    assert (run.code, written(project)) == (0, ["lib/pkg/sub/_C.abi3.so"])

    project.write({"a.cpp": f"{MODULE}\nint lost(); int found = lost();"})
    assert project.run("build.develop").codes == ["undefined-symbol"]
    use = "from pkg.sub import _C; print(_C.answer)"
    assert project.python("-c", use, PYTHONPATH="lib").stdout == "42\n"


def test_a_kernel_package_gets_its_ops_module(project):
    files = {"csrc/a.cpp": MODULE, "torch-ext/demo/__init__.py": "from ._ops import demo"}
    names = project.write(files).run("build.develop").check("build.develop:cpu:files")["data"]
    assert names["files"] == ["torch-ext/demo/demo.so", "torch-ext/demo/_ops.py"]
    use = "import demo; print(demo.demo.answer)"
    assert project.python("-c", use, PYTHONPATH="torch-ext").stdout == "42\n"


@pytest.mark.slow
def test_no_earlier_library_stays_where_the_module_was(project):
    assert project.write({"csrc/a.cpp": MODULE}).run("build.develop").code == 0
    project.write({"torch-ext/demo/__init__.py": "", "demo.mine.so": "mine"}).run("build.develop")
    assert written(project) == ["demo.mine.so", "torch-ext/demo/demo.so"]
    setup = SETUP.format('CppExtension("demo", ["csrc/a.cpp"], py_limited_api=True)')
    for folder in ("lib", "src"):
        project.write({"setup.py": setup.replace("lib", folder), f"{folder}/a.py": ""})
        assert project.run("build.develop").code == 0
        assert written(project) == ["demo.mine.so", f"{folder}/demo.abi3.so"]


def develop(project, number):
    source = f'extern "C" int value() {{ return {number}; }}'
    project.write({"csrc/a.cpp": source, "torch-ext/demo/__init__.py": ""})
    return project.run("build.develop")


@pytest.mark.slow
def test_the_library_is_replaced_whatever_became_of_the_ops_module(project):
    library, loader = (project.root / "torch-ext/demo" / name for name in ("demo.so", "_ops.py"))
    assert develop(project, 1).code == 0
    ours = loader.read_text()
    rewritten = "import ctypes, glob\nctypes.CDLL(glob.glob(__file__[:-7] + '*.so')[0])\n"
    for number, text in enumerate([ours.replace("'", '"'), f"{ours}X = 1\n", rewritten], 2):
        loader.write_text(text)
        assert develop(project, number).code == 0
        assert (value_in(library), loader.read_text()) == (number, text)


@pytest.mark.slow
def test_an_ops_module_for_another_library_is_rewritten_unless_it_was_edited(project):
    loader = project.root / "torch-ext/demo/_ops.py"
    assert develop(project, 1).code == 0
    ours = loader.read_text()
    loader.write_text(other := ours.replace("demo", "old").replace("'", '"'))
    assert (develop(project, 1).code, loader.read_text()) == (0, ours)
    loader.write_text(f"{other}# mine")
    run = develop(project, 1)
    assert (run.code, run.places) == (1, [("file-system", "torch-ext/demo/_ops.py", None)])
    assert loader.read_text() == f"{other}# mine"


def test_a_file_of_the_users_stays(project):
    library = project.root / "torch-ext/demo/demo.so"
    project.write({"torch-ext/demo/_ops.py": "# Finds demo.so in the build folder."})
    assert "wrote nothing: torch-ext/demo/_ops.py is the" in develop(project, 1).output
    command = ["c++", "-shared", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=b'extern "C" int value() { return 7; }', check=True)
    run = develop(project, 1)
    assert (run.code, run.codes, value_in(library)) == (1, ["file-system"], 7)


def test_an_inner_package_may_have_a_folder_of_its_own(tmp_path):
    declared = {"name": "pkg.ops.gpu._C", "suffix": ".so", "package_dir": {"pkg.ops": "lib/ops"}}
    assert placement_of(declared, tmp_path).path == tmp_path / "lib/ops/gpu/_C.so"


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("options", [(), ("--backend=rocm",)])
def test_a_cross_build_is_never_installed(project, rocm, options):
    setup = SETUP.format('CUDAExtension("pkg._C", ["a.cpp", "k.cu"])')
    project.write({"setup.py": setup, "a.cpp": MODULE, "k.cu": kernel()})
    run = project.run("build.develop", *options)
    assert (run.code, run.codes, written(project)) == (1, ["wrong-torch"], [])
