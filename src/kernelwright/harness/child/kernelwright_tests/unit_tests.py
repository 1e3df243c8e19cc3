"""Reports the outcomes of unittest's runner, and its end."""

from __future__ import annotations

import functools
import itertools
from types import ModuleType
from typing import Any

from . import runner

_numbers = itertools.count()


def watch(module: ModuleType) -> None:
    """`module` is `unittest.runner`."""
    original = module.TextTestRunner.run

    @functools.wraps(original)
    def run(self: Any, test: Any) -> Any:
        if runner.is_within_tests():
            return original(self, test)
        checkpoint = runner.Checkpoint()
        checkpoint.set("unittest did not reach its end")
        runner.start_tests()
        try:
            result = original(self, test)
        finally:
            runner.end_tests()
        _report(result)
        if not (result.shouldStop and result.wasSuccessful()):
            checkpoint.clear()
        return result

    module.TextTestRunner.run = run


def _report(result: Any) -> None:
    def name_of(test: Any) -> str:
        # A subtest counts as its test.
        return str(getattr(test, "test_case", test).id())

    runner.answer("runner")
    unexpected = ((test, "it was expected to fail") for test in result.unexpectedSuccesses)
    failed = {name_of(test): text for test, text in (*result.errors, *result.failures, *unexpected)}
    skipped = {name_of(test) for test, _ in (*result.skipped, *result.expectedFailures)}
    for name, text in failed.items():
        message = text.strip().rpartition("\n")[2][:300]
        failure = {"message": message, "traceback": runner.if_of_triton(text)}
        runner.answer("test", test=name, outcome="failed", file=None, line=None, **failure)
    for name in skipped:
        runner.answer("test", test=name, outcome="skipped")
    # unittest does not list those that passed.
    for _ in range(result.testsRun - len(skipped | failed.keys())):
        runner.answer("test", test=next(_numbers), outcome="passed")
