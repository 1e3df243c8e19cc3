"""A pytest plugin that tells the hunt of each test. Under xdist it runs in the workers."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from . import failures


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    failures.begin_test()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    outcome = yield
    if call.excinfo and not outcome.excinfo and outcome.get_result().failed:
        function = item.nodeid.partition("[")[0]
        items = item.session.items
        order = items.index(item) if item in items else len(items)
        failures.report_test(item.nodeid, function, call.excinfo.value, order)
