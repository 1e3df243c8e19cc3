"""A stage, as the registry records it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from kernelwright.registry.options import BUILD, Option

# The larger runs that a stage can be part of.
PARTS = ("doctor", "matrix", "prepush")

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    # Takes a Context, or a Run if it is a user's, and the stage's own options, and yields checks.
    function: Callable[..., Any]
    part_of: tuple[str, ...] = ()
    # Options for the run's settings, and options for the function.
    shared: tuple[Option, ...] = BUILD
    own: tuple[Option, ...] = ()
    # Whether the function is a user's, whose errors, results and time are checked.
    is_user_defined: bool = False
    # Our stages run in this order within `doctor` and the matrix. A project's come after them.
    order: int = 0
    # `doctor` skips this stage if the named one failed.
    needs: str | None = None
    # Whether the matrix leaves it out of a CPU entry.
    gpu_only: bool = False
    # Whether the function prints its result, such as a diff. Its checks then go to standard error.
    owns_stdout: bool = False
    # Whether the working tree's [tool.kernelwright] applies.
    reads_pyproject: bool = True

    @property
    def options(self) -> dict[str, Option]:
        """All options by name. One of the stage's own hides a shared one of the same name."""
        return {option.name: option for option in (*self.own, *self.shared, *self.own)}

    def split(self, given: Values) -> tuple[dict[str, Any], dict[str, Any]]:
        """Divide option values into the shared ones and the stage's own."""
        names = {option.name for option in self.own}
        shared = {name: value for name, value in given.items() if name not in names}
        return shared, {name: value for name, value in given.items() if name in names}
