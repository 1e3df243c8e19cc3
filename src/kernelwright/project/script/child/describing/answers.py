"""How this program tells the task process what it has seen."""

from __future__ import annotations

import json
import os
import sys


class Finished(BaseException):
    """Stops the script once it has declared everything that it builds."""


def answer(value: object) -> None:
    print(
        "\nkernelwright-answer",
        json.dumps(value, default=os.fspath),
        file=sys.__stdout__,
        flush=True,
    )
