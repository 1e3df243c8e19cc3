"""build.develop: the modules where the package imports them, and never a cross build."""

import sysconfig

import pytest

from kernelwright.project.declarations import placement_of
from support import MODULE, kernel

pytestmark = pytest.mark.compiles

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import CppExtension, CUDAExtension
setup(package_dir={{"": "lib"}}, ext_modules=[{}])
"""


def written(project):
    files = (path.relative_to(project.root) for path in project.root.rglob("*.so"))
    return sorted(str(path) for path in files if path.parts[0] != "build")


def test_modules_go_where_setup_py_puts_them_and_a_failure_changes_none(project):
    setup = SETUP.format('CppExtension("pkg.sub._C", ["a.cpp"], py_limited_api=True)')
    older = "lib/pkg/sub/_C" + sysconfig.get_config_var("EXT_SUFFIX")
    run = project.write({"setup.py": setup, "a.cpp": MODULE, older: ""}).run("build.develop")
    assert "wrote lib/pkg/sub/_C.abi3.so" in run.output
    assert run.places == [("file-system", older, None)]
    (project.root / older).unlink()

    project.write({"a.cpp": f"{MODULE}\nint lost(); int found = lost();"})
    assert project.run("build.develop").codes == ["undefined-symbol"]
    use = "from pkg.sub import _C; print(_C.answer)"
    assert project.python("-c", use, PYTHONPATH="lib").stdout == "42\n"


def test_a_kernel_package_gets_its_ops_module_unless_it_has_its_own(project):
    files = {"csrc/a.cpp": MODULE, "torch-ext/demo/__init__.py": "from ._ops import demo"}
    for _ in range(2):
        run = project.write(files).run("build.develop")
        names = run.check("build.develop:cpu:files")["data"]["files"]
        assert names == ["torch-ext/demo/demo.so", "torch-ext/demo/_ops.py"]
    use = "import demo; print(demo.demo.answer)"
    assert project.python("-c", use, PYTHONPATH="torch-ext").stdout == "42\n"
    loader = project.root / "torch-ext/demo/_ops.py"
    loader.write_text(edited := loader.read_text() + "# mine")
    assert "wrote nothing: torch-ext/demo/_ops.py is the" in project.run("build.develop").output
    assert loader.read_text() == edited


def test_an_inner_package_may_have_a_folder_of_its_own(tmp_path):
    declared = {"name": "pkg.ops.gpu._C", "suffix": ".so", "package_dir": {"pkg.ops": "lib/ops"}}
    assert placement_of(declared, tmp_path).path == tmp_path / "lib/ops/gpu/_C.so"


@pytest.mark.parametrize("options", [(), ("--backend=rocm",)])
def test_a_cross_build_is_never_installed(project, rocm, options):
    setup = SETUP.format('CUDAExtension("pkg._C", ["a.cpp", "k.cu"])')
    project.write({"setup.py": setup, "a.cpp": MODULE, "k.cu": kernel()})
    run = project.run("build.develop", *options)
    assert (run.code, run.codes, written(project)) == (1, ["wrong-torch"], [])
