// Uses what extensions commonly take from a GPU build of torch.
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/PinnedMemoryAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/cuda.h>
#include <torch/library.h>

void launch_count_up(long* out, int count, int threads, cudaStream_t stream);
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t device, void** stream);

at::Tensor count_up(const at::Tensor& like, int64_t count) {
  const at::cuda::OptionalCUDAGuard guard(like.device());
  at::Tensor out = like.new_empty(like.sizes(), at::kLong);
  launch_count_up(out.data_ptr<long>(), count, at::cuda::warp_size(),
                  at::cuda::getCurrentCUDAStream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

// The last number that a kernel counts to in scratch memory, on a stream of its own.
int64_t count_aside(int64_t count) {
  const at::cuda::CUDAStream side = at::cuda::getStreamFromPool();
  const at::cuda::CUDAStreamGuard guard(side);
  TORCH_CHECK(at::cuda::getCurrentCUDAStream() != at::cuda::getDefaultCUDAStream());
  const size_t bytes = count * sizeof(long);
  const at::DataPtr scratch = c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
  const at::DataPtr pinned = at::cuda::getPinnedMemoryAllocator()->allocate(bytes);
  launch_count_up(static_cast<long*>(scratch.get()), count, 64, side);
  AT_CUDA_CHECK(cudaMemcpyAsync(pinned.get(), scratch.get(), bytes, cudaMemcpyDeviceToHost, side));
  at::cuda::CUDAEvent done;
  done.record(side);
  done.synchronize();
  side.synchronize();
  torch::cuda::synchronize();
  return static_cast<long*>(pinned.get())[count - 1];
}

std::vector<int64_t> streams() {
  void* by_stable_abi = nullptr;
  TORCH_CHECK(aoti_torch_get_current_cuda_stream(0, &by_stable_abi) == 0);
  return {reinterpret_cast<int64_t>(at::cuda::getCurrentCUDAStream().stream()),
          reinterpret_cast<int64_t>(by_stable_abi)};
}

std::vector<int64_t> philox(std::optional<at::Generator> chosen, int64_t count) {
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      chosen, at::cuda::detail::getDefaultCUDAGenerator());
  std::lock_guard<std::mutex> lock(generator->mutex_);
  const at::PhiloxCudaState state = generator->philox_cuda_state(count);
  return {static_cast<int64_t>(state.seed_.val), static_cast<int64_t>(state.offset_.val)};
}

std::string arch() {
  const auto& hooks = at::detail::getCUDAHooks();
  TORCH_CHECK(hooks.isGPUArch({"gfx942"}) && !hooks.isGPUArch({"gfx1100"}));
  return at::cuda::getCurrentDeviceProperties()->gcnArchName;
}

void check(int64_t code) { C10_CUDA_CHECK(static_cast<cudaError_t>(code)); }

TORCH_LIBRARY(probe, library) {
  library.def("count_up(Tensor like, int count) -> Tensor");
  library.impl("count_up", c10::DispatchKey::CUDA, count_up);
  library.def("count_aside", count_aside);
  library.def("streams", streams);
  library.def("philox", philox);
  library.def("arch", arch);
  library.def("check", check);
}
