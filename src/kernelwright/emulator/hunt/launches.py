"""Lists a test's launches in a line, with repeats folded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kernelwright.emulator.hunt.model import Launch

# The latest are shown, since a test fails at its end.
_MAX_GROUPS = 8
_MAX_CYCLE = 4


def list_launches(launches: Sequence[Launch], total: int, kernels: Mapping[str, str]) -> str:
    """`launches` are the last of `total`."""
    groups = list(_cycles(launches))[-_MAX_GROUPS:]
    earlier = total - sum(times * sum(each.count for each in cycle) for cycle, times in groups)
    words = [f"{earlier} earlier"] if earlier else []
    for cycle, times in groups:
        text = ", ".join(_describe(launch, kernels) for launch in cycle)
        words.append(f"({text}) {times} times" if times > 1 else text)
    return ", ".join(words)


def _cycles(launches: Sequence[Launch]) -> Iterator[tuple[Sequence[Launch], int]]:
    """Each launch, or each short cycle of them, with the number of its turns."""
    start = 0
    while start < len(launches):
        cycles = (launches[start : start + size] for size in range(2, _MAX_CYCLE + 1))
        counted = ((cycle, _turns(cycle, launches, start)) for cycle in cycles)
        cycle, times = next((c for c in counted if c[1] > 1), (launches[start : start + 1], 1))
        yield cycle, times
        start += len(cycle) * times


def _turns(cycle: Sequence[Launch], launches: Sequence[Launch], start: int) -> int:
    times, size = 1, len(cycle)
    while launches[start + times * size : start + (times + 1) * size] == cycle:
        times += 1
    return times


def _describe(launch: Launch, kernels: Mapping[str, str]) -> str:
    text = f"{kernels[launch.symbol]}<<<{_sizes(launch.grid)}, {_sizes(launch.block)}>>>"
    return f"{text} {launch.count} times" if launch.count > 1 else text


def _sizes(sizes: tuple[int, ...]) -> str:
    x, y, z = sizes
    return str(sizes if z > 1 else (x, y) if y > 1 else x)
