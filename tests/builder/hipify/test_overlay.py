"""Sources that use torch's GPU headers, cross-built against their translation."""

from support.sources import kernel

SOURCE = """\
#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAConfig.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <cub/cub.cuh>
#include <thrust/pair.h>

__global__ void total(const float* x, float* sum) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage scratch;
  gpuAtomicAdd(sum, Reduce(scratch).Sum(thrust::make_pair(x[threadIdx.x], 0).first));
}

void launch(const float* x, float* sum) {
  const at::cuda::CUDAGuard guard(0);
  const int blocks = at::cuda::getCurrentDeviceProperties()->multiProcessorCount;
  total<<<blocks, 64, 0, at::cuda::getCurrentCUDAStream()>>>(x, sum);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
"""


def test_c10_cuda_aten_cuda_cub_and_thrust_cross_build(project, rocm):
    run = project.write({"csrc/a.cu": SOURCE}).run("build.full", "--backend=rocm")
    assert (run.code, run.findings) == (0, []), run
    assert "more need a rocm build of torch" in run.check("build.full:rocm:symbols")["summary"]


def test_a_header_that_only_a_rocm_torch_has_is_not_the_users_fault(project, rocm):
    source = "#include <ATen/hip/GeneratedByARocmBuild.h>\n" + kernel()
    run = project.write({"csrc/a.cu": source}).run("build.each", "--backend=rocm")
    assert run.codes == ["cross-build-limit"]


def test_a_misspelt_header_of_torchs_is_the_users_fault(project, rocm):
    misspelt = {"a": "ATen/hip/HIPContxt.h", "b": "c10/cuda/CUDAStreem.h"}
    project.write({f"csrc/{name}.cu": f"#include <{h}>\n" for name, h in misspelt.items()})
    run = project.run("build.each", "--backend=rocm")
    assert run.codes == ["missing-header"] * 2
    assert "torch has ATen/hip/HIPContext.h" in run.output
