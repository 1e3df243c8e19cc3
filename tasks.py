from benchmarks.bench_task import bench  # noqa: F401 (collect finds it)

from kernelwright.tasks import collect

namespace = collect(globals())
