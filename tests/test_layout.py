"""Rules of the source that import-linter cannot hold."""

import ast

import pytest

import kernelwright
from kernelwright.knowledge.backends import BACKENDS
from kernelwright.registry.declare import BUILT_IN
from kernelwright.tasks import namespace
from support.files import REPOSITORY

PACKAGE = REPOSITORY / "src/kernelwright"


def nodes(kind):
    for path in PACKAGE.rglob("*.py"):
        if "child" not in path.relative_to(PACKAGE).parts:
            tree = ast.walk(ast.parse(path.read_text()))
            yield from ((f"{path}:{n.lineno}", n) for n in tree if isinstance(n, kind))


def test_each_module_of_stages_holds_the_stage_of_its_path():
    stages = PACKAGE / "stages"
    paths = (path for path in stages.rglob("*.py") if "\n@stage(" in path.read_text())
    names = {
        ".".join(p.relative_to(stages).with_suffix("").parts).removesuffix(".__init__")
        for p in paths
    }
    assert {name: stage.function.__module__ for name, stage in BUILT_IN.items()} == {
        name: f"kernelwright.stages.{name}" for name in names
    }
    assert names <= set(namespace.task_names)


@pytest.mark.heavy
def test_our_findings_take_their_codes_from_the_list():
    calls = (
        (where, call) for where, call in nodes(ast.Call) if ast.unparse(call.func) == "Finding"
    )
    assert [where for where, c in calls if c.args and isinstance(c.args[0], ast.Constant)] == []


def test_nothing_is_compared_with_a_backends_name():
    def names_one(comparison):
        operands = (comparison.left, *comparison.comparators)
        values = (item for each in operands for item in getattr(each, "elts", [each]))
        texts = [value.value for value in values if isinstance(value, ast.Constant)]
        # A list with other words in it, such as C++ namespaces, is not about backends.
        return bool(texts) and all(text in BACKENDS for text in texts)

    assert [where for where, comparison in nodes(ast.Compare) if names_one(comparison)] == []


@pytest.mark.parametrize("name", [*kernelwright.__all__, "BuildExtension"])
def test_each_public_name_exists_and_is_promised(name):
    promises = (
        (REPOSITORY / "docs/reference/command-line.md")
        .read_text()
        .partition("## What stays stable")[2]
    )
    assert getattr(kernelwright, name).__name__ == name
    assert f"`{name}`" in promises
