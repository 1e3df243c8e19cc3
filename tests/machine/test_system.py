import os

import pytest

from kernelwright.machine import system
from support.files import write_files

V2 = {"proc/self/cgroup": "0::/slurm/job/step\n"}
V1 = {"proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job\n"}


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        (V2, 16),
        ({**V2, "sys/fs/cgroup/slurm/job/cpu.max": "250000 100000\n"}, 3),
        ({**V2, "sys/fs/cgroup/slurm/cpu.max": "max 100000\n"}, 16),
        ({**V2, "sys/fs/cgroup/slurm/job/memory.max": "8500000000\n"}, 4),
        (
            {
                **V2,
                "sys/fs/cgroup/memory.max": "8500000000",
                "sys/fs/cgroup/memory.stat": "anon 4000000000",
            },
            2,
        ),
        ({**V2, "sys/fs/cgroup/slurm/job/memory.max": "1000\n"}, 1),
        ({**V1, "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "6500000000"}, 3),
        (
            {
                **V1,
                "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "500000\n",
                "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000\n",
            },
            5,
        ),
    ],
)
def test_jobs_fit_the_control_group(tmp_path, monkeypatch, files, jobs):
    write_files(tmp_path, files)
    monkeypatch.setenv("_KERNELWRIGHT_SYSTEM_ROOT", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(128)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**12}))
    assert system.default_jobs() == jobs


def test_jobs_fit_the_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert system.default_jobs() == 1
    finally:
        os.sched_setaffinity(0, allowed)
