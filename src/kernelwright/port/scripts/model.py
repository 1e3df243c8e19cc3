"""What the rules know of a script."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from kernelwright.base.checks import Code, Finding
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scripts.syntax import Node, Tree, string_of
from kernelwright.port.scripts.values import Value, literals


@dataclass(frozen=True)
class Outline:
    """Facts that hold whichever way the script runs."""

    tree: Tree
    # The installed release.
    torch: tuple[int, int]
    functions: Mapping[str, cst.FunctionDef]
    called: frozenset[str]
    assigned: frozenset[str]
    assigned_in_loop: Mapping[Node, set[str]]
    declared_global: frozenset[str]
    # The lists whose items it takes by their places, which an edit would shift.
    used_by_index: frozenset[str]
    # Whether its code names ROCm at all, and whether it has a choice such as "rocm" or "hip".
    knows_rocm: bool
    has_rocm_choice: bool
    # Each mention of CUDAExtension, and each call of torch's `load`.
    gpu_builds: frozenset[Node]
    # Those, other signs of GPU code such as "a.cu", and every node around one of them.
    holds_gpu_mark: frozenset[Node]
    # For each block, its first statement that imports from torch, and its first that binds `torch`.
    torch_imports: Mapping[Node, Node]
    torch_bindings: Mapping[Node, Node]


@dataclass(frozen=True)
class Decision:
    """An `if` or `assert` that tests for CUDA, and the result towards which ROCm pushes it."""

    probes: tuple[Node, ...]
    node: cst.If | cst.IfExp | cst.Assert
    leaning: bool = False


@dataclass(frozen=True)
class Trace:
    """What a script may do with one vendor's torch."""

    reached: set[Node] = field(default_factory=set)
    values: dict[Node, Value] = field(default_factory=dict)
    # What it passes as `extra_compile_args` and the like, and what it removes from lists.
    options: dict[str, list[Value]] = field(default_factory=lambda: defaultdict(list))
    removed: list[Value] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    # Each expression that raises an error, and what it does.
    failures: dict[Node, str] = field(default_factory=dict)
    callers: dict[Node, dict[cst.Call, None]] = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptProblem(Problem):
    # Where on its line it starts, in bytes. A run may take only one arm of `a if test else b`.
    column: int = 0


@dataclass(frozen=True, eq=False)
class Script:
    name: str
    outline: Outline
    cuda: Trace
    # On ROCm as it is written, and once its gates accept ROCm.
    as_written: Trace
    rocm: Trace
    # The tests for CUDA that keep ROCm from the GPU code, each with what it then does.
    gates: Mapping[Node, str]
    # For results that several rules need.
    cache: dict[object, object] = field(default_factory=dict)

    @property
    def tree(self) -> Tree:
        return self.outline.tree

    def strings(self, *options: str, key: str = "") -> list[Node]:
        """The string literals that can reach these arguments of torch's on ROCm, in file order."""
        values = (value for option in options for value in self.rocm.options[option])
        removed = {"", *map(string_of, literals(self.rocm.removed))}
        found = {node for node in literals(values, key) if string_of(node) not in removed}
        return sorted(found, key=self.tree.span)

    def problem(
        self,
        node: Node,
        code: Code,
        cause: str,
        fix: str,
        edits: Iterable[Edit] = (),
        *,
        breaks_build: bool = True,
    ) -> ScriptProblem:
        finding = Finding(code, cause, fix, self.name, self.tree.line(node))
        start = self.tree.span(node)[0]
        changes = tuple(edits) if self.tree.has_exact_offsets else ()
        return ScriptProblem(
            finding, breaks_build, changes, column=start - self.tree.line_start(start)
        )


# Lines of a script that has imported what it needs, before the fix and after it. The second is None
# if the fix needs a person.
Examples = Sequence[tuple[str, str | None]]


def unchanged(text: str) -> tuple[str, str]:
    """An example in which nothing is found."""
    return text, text
