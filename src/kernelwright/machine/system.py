"""Cores, memory and the operating system, as this process is allowed to use them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.text import read_if_present, read_or_empty

MAX_DEFAULT_JOBS = 16
# One compiler that parses torch's headers peaks near this.
MEMORY_PER_JOB = 2_000_000_000


def system_path(path: str) -> Path:
    """A system path such as /sys or /dev. Tests move the root, to fake an AMD GPU's files."""
    return Path(os.environ.get("_KERNELWRIGHT_SYSTEM_ROOT", "/"), path.lstrip("/"))


def distribution() -> str:
    text = read_if_present(system_path("/etc/os-release"))
    match = re.search(r"^ID=[\"']?([\w.-]+)", text, re.MULTILINE)
    return match[1] if match else "linux"


def usable_cores() -> int:
    quotas = []
    for group in _control_groups("cpu"):
        numbers = read_or_empty(group / "cpu.max").split() or [
            read_or_empty(group / name).strip()
            for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        ]
        if len(numbers) == 2 and all(number.isdigit() and int(number) for number in numbers):
            quotas.append(math.ceil(int(numbers[0]) / int(numbers[1])))
    return min([len(os.sched_getaffinity(0)), *quotas])


def usable_memory() -> int:
    import psutil

    room = [int(psutil.virtual_memory().available)]
    for group, limit in memory_limits().items():
        # The page cache is reclaimed under pressure, so only anonymous memory counts.
        used = re.search(r"^(?:anon|total_rss) (\d+)", read_or_empty(group / "memory.stat"), re.M)
        room.append(limit - (int(used[1]) if used else 0))
    return max(0, min(room))


def memory_limits() -> dict[Path, int]:
    """The bytes that each of this process's cgroups may use, by the cgroup's folder."""
    limits = {}
    for group in _control_groups("memory"):
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        texts = [read_or_empty(group / name).strip() for name in names]
        # In cgroup v1, this gives the limits of parents that a container cannot see.
        texts += re.findall(
            r"hierarchical_memory_limit (\d+)", read_or_empty(group / "memory.stat")
        )
        if numbers := [int(text) for text in texts if text.isdigit()]:
            limits[group] = min(numbers)
    return limits


def default_jobs() -> int:
    return max(1, min(usable_cores(), usable_memory() // MEMORY_PER_JOB, MAX_DEFAULT_JOBS))


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's cgroup and its parents, v1 or v2: Slurm sets its limits on a parent."""
    for line in read_or_empty(system_path("/proc/self/cgroup")).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount = system_path("/sys/fs/cgroup") / (controller if controllers else "")
            own = Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))
