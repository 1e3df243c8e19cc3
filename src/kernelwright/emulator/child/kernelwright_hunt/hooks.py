"""Tells the hunt of unittest's tests, and of a script's end. `plugin` does so for pytest."""

from __future__ import annotations

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    from kernelwright.base.child.startup.sitecustomize import ImportHooks


def install(hooks: ImportHooks) -> None:
    hooks.after("torch", _watch_script)
    hooks.after("unittest.result", _watch_unittest)


def _watch_script(_: ModuleType) -> None:
    from . import failures

    failures.begin_script()


def _watch_unittest(module: ModuleType) -> None:
    def started(test: Any) -> None:
        from . import failures

        failures.begin_test()

    def failed(test: Any, *rest: Any) -> None:
        from . import failures

        # A subtest that passed has None in place of the exception's details.
        if details := rest[-1]:
            failures.report_test(test.id(), test.id(), details[1])

    _call_first(module.TestResult, "startTest", started)
    for name in ("addFailure", "addError", "addSubTest"):
        _call_first(module.TestResult, name, failed)


def _call_first(owner: type, name: str, function: Callable[..., None]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(self: object, *arguments: Any, **keywords: Any) -> Any:
        function(*arguments, *keywords.values())
        return original(self, *arguments, **keywords)

    setattr(owner, name, method)
