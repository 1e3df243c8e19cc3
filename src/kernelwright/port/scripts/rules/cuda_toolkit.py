"""Code that fails without CUDA's toolkit: it runs nvcc, or uses CUDA_HOME or CUDA's version.

## What it does
Runs the script for ROCm, and finds the statement that fails there if it depends on one of those.

## Why is this bad?
With a ROCm torch `CUDA_HOME` and `torch.version.cuda` are None, and there is no nvcc.

## Fix
Skips the statement on ROCm, with those that read its result, if all that they do is ask for a
version, check it, print, or add nvcc's options or CUDA's own folders. torch adds ROCm's folders itself.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from kernelwright.base.checks import Code
from kernelwright.port.model import Problem
from kernelwright.port.scripts import edits
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.options import options_in
from kernelwright.port.scripts.syntax import ScriptFile, is_fatal
from kernelwright.project.python_file import last_name

_SKIP = "Skip it when `torch.version.hip` is set."
_CHOOSE = (
    "When `torch.version.hip` is set, skip it and choose what ROCm needs in place of its result. "
    "ROCm's folder is cpp_extension.ROCM_HOME."
)
_MESSAGES = ("print", "warn", "warning", "info", "debug")
# The functions and methods with which scripts read a version, or word a message.
_HAS_NO_EFFECT = re.compile(
    rf"{'|'.join(_MESSAGES)}|(?i:.*(version|error|exception).*)|parse|get\w*|_?is_?\w+|which|exists"
    r"|int|float|str|bool|len|list|tuple|map|min|max|any|all|sorted|range|enumerate|Path|dirname"
    r"|[rl]?(split|strip|find|partition)\w*|join\w*|replace|format|lower|(starts|ends)with|index"
    r"|decode|open|read\w*|communicate|search|match|groups?|cpu_count"
)
_ONLY_ASKS = re.compile(r"--version|-V\b|--list-gpu|nvidia-smi")


def find(script: Script) -> Iterator[Problem]:
    file, (error, running) = script.file, script.failure
    # The script raises these on purpose, which is for cuda-gate.
    if not running or is_fatal(running[0]) or error.startswith("AssertionError"):
        return
    # CUDA's run fails too on a machine that lacks a program that it names by its full path.
    fails_anyway = any(each["text"] == error for each in script.cuda.run.errors)
    if fails_anyway and not re.search("nvcc|nvidia-smi", error):
        return
    # Code for ROCm alone fails for another reason.
    if not all(map(script.cuda.may_run, running)):
        return
    parts = [getattr(each, "test", each) for each in running]
    if any(map(file.needs_cuda, file.inputs(parts[0]))):
        changes = _skip_folders(file, running[0]) or _skip(script, running, error)
        cause = f"On ROCm, which has no CUDA toolkit, this fails ({error})."
        # In `version_of(CUDA_HOME)` the call is what to change, and not the function.
        place = next((p for p in parts[::-1] if any(map(file.needs_cuda, ast.walk(p)))), parts[0])
        yield script.problem(
            place, Code.CUDA_DETECTION, cause, _SKIP if changes else _CHOOSE, changes
        )


def _skip_folders(file: ScriptFile, statement: ast.stmt) -> edits.Edits:
    folders = [n for n in ast.walk(statement) if isinstance(n, ast.expr) and _is_folder(file, n)]
    lists = ((edits.list_of(file, each), each) for each in folders if not _is_skipped(file, each))
    return next((edits.skip_items(file, items, [each]) for items, each in lists if items), ())


def _is_skipped(file: ScriptFile, node: ast.expr) -> bool:
    return any(map(file.tests_for_rocm, file.tests_around(node)))


def _is_folder(file: ScriptFile, node: ast.expr) -> bool:
    is_path = isinstance(node, ast.Call | ast.BinOp | ast.JoinedStr)
    ends_so = is_path and re.search(r"[\"'/](include|lib|lib64)/?[\"']\)*$", file.source(node))
    return bool(ends_so) and any(map(file.is_none_on_rocm, ast.walk(node)))


def _skip(script: Script, running: Sequence[ast.stmt], error: str) -> edits.Edits:
    """Skipping the call of a function is tried before skipping a part of it."""
    file = script.file
    # Only CUDA's run set this variable, so ROCm's would fail wherever else it is read.
    names = re.findall(r"^(?:Name|UnboundLocal)Error: [^']*'(\w+)'", error)
    unset = [file.variable(running[0], name) for name in names]
    for statement in reversed(running):
        skipped = _with_readers(script, statement, unset)
        returns = any(isinstance(node, ast.Return) for each in skipped for node in ast.walk(each))
        if skipped and not returns and all(_is_inert(file, each, set()) for each in skipped):
            outermost = {s for s in skipped if skipped.isdisjoint(file.lineage(file.parents[s]))}
            changes = edits.skip_statements(file, outermost).values()
            if all(changes):
                return tuple(sorted({edit for each in changes for edit in each}))
    return ()


def _with_readers(script: Script, first: ast.stmt, unset: list[str]) -> set[ast.stmt]:
    """The statement, and all that read what it sets or `unset`. Empty if another file may."""
    file, rocm, found = script.file, script.rocm, {first}
    variables = [*unset, *_assigned(file, first)]
    for read in (read for each in variables for read in file.reads[each]):
        if not rocm.reached(read) and rocm.may_run(read):
            found.add(statement := file.statement(read))
            variables += [each for each in _assigned(file, statement) if each not in variables]
    is_public = any(map(str.isidentifier, variables)) and not script.name.endswith("setup.py")
    return set() if is_public else found


def _assigned(file: ScriptFile, statement: ast.stmt) -> list[str]:
    names = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
    stored = (each for each in names if isinstance(each.ctx, ast.Store))
    # After `+=` it is set anyway, and a comprehension's variable is its own.
    others = ast.AugAssign | ast.comprehension
    return [file.variable(each) for each in stored if not isinstance(file.parents[each], others)]


def _is_inert(file: ScriptFile, statement: ast.stmt, seen: set[str]) -> bool:
    """Whether all that it does is ask, check, print, or add what ROCm does without."""
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    if not all(_only_asks(file, call, seen) for call in calls):
        return False
    if edits.appended(statement):
        # An option's value may be in the next statement.
        added = (edits.appended(each) for each in file.blocks[statement])
        options = options_in([item for each in added if each for item in each[1]])
        own = ((item, can_go) for item, _, can_go in options if file.statement(item) is statement)
        return all(can_go or _is_folder(file, item) for item, can_go in own)
    match statement:
        case ast.If() | ast.For() | ast.With():
            inner = (*statement.body, *getattr(statement, "orelse", ()))
            return all(_is_inert(file, each, seen) for each in inner)
        case ast.Assign(targets=[ast.Subscript() as target]):
            return "TORCH_CUDA_ARCH_LIST" in file.source(target)
        case ast.Assign(targets=[target]):
            return all(isinstance(each, ast.Name) for each in getattr(target, "elts", [target]))
        case ast.Expr(value=ast.Call() as call):
            is_known = last_name(call.func) in (*_MESSAGES, *file.functions) or is_fatal(statement)
            return is_known or file.runs_a_program(call)
        case ast.Import() | ast.ImportFrom():
            return file.function_of(statement) is not None
        case ast.Expr(value=value):
            return isinstance(value, ast.Constant)
    return isinstance(statement, ast.Assert | ast.Raise | ast.Pass | ast.Return)


def _only_asks(file: ScriptFile, call: ast.Call, seen: set[str]) -> bool:
    name = last_name(call.func)
    if file.runs_a_program(call):
        return bool(_ONLY_ASKS.search(file.source(call)))
    if name in file.functions and name not in seen:
        seen.add(name)
        return all(_is_inert(file, each, seen) for each in file.functions[name].body)
    # `_is_inert` judges a statement that only appends.
    is_append = name in ("append", "extend") and isinstance(file.parents[call], ast.Expr)
    return is_append or is_fatal(file.parents[call]) or bool(_HAS_NO_EFFECT.fullmatch(name))


EXAMPLES: Examples = (
    (
        """\
def nvcc_version():
    return subprocess.check_output(["nvcc", "-V"], text=True)
version = nvcc_version()
if "release 10" in version:
    raise RuntimeError("too old")
""",
        """\
def nvcc_version():
    return subprocess.check_output(["nvcc", "-V"], text=True)
if not torch.version.hip:
    version = nvcc_version()
    if "release 10" in version:
        raise RuntimeError("too old")
""",
    ),
    (
        """\
if CUDA_HOME is not None:
    version = float(torch.version.cuda)
if version < 11.6:
    print("old")
""",
        """\
if CUDA_HOME is not None:
    version = float(torch.version.cuda)
if not torch.version.hip and version < 11.6:
    print("old")
""",
    ),
    (
        'folders = ["src", os.path.join(CUDA_HOME, "include")]\n',
        'folders = ["src", *([] if torch.version.hip else [os.path.join(CUDA_HOME, "include")])]\n',
    ),
    (
        """\
major = int(torch.version.cuda.split(".")[0])
if major >= 11:
    flags.append("-DWITH_BF16")
""",
        None,
    ),
    unchanged(
        """\
try:
    banner = subprocess.check_output("nvcc --version", shell=True)
except subprocess.CalledProcessError:
    banner = ""
"""
    ),
    unchanged('if torch.version.cuda and float(torch.version.cuda) >= 11:\n    print("bf16")\n'),
)
