from benchmarks.bench_task import bench

from kernelwright.tasks import namespace

namespace.add_collection(bench)
