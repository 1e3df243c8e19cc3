// Runs a GPU kernel on torch's current stream, with scratch memory from torch's allocator.
#pragma once

#include <ATen/core/Tensor.h>

#if defined(MEGABLOCKS_GPU)

#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>

#include <optional>
#include <vector>

#include "launchers.h"

// torch exports this under one name for both vendors. Its own declaration is behind a macro that
// extensions do not get, and the other ways to the stream need the toolkit's headers.
extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t device_index, void** stream);

namespace megablocks {

class TorchQueue final : public gpu::Queue {
 public:
  explicit TorchQueue(const at::Tensor& on_device) : on_device_(on_device) {
    const c10::Device device = on_device.device();
    // A guard asks the runtime several times, even when it has nothing to change.
    if (c10::impl::getDeviceGuardImpl(device.type())->getDevice() != device) guard_.emplace(device);
    TORCH_CHECK(aoti_torch_get_current_cuda_stream(device.index(), &stream_) == 0,
                "megablocks_ops: torch has no current stream for ", device);
  }

  void* stream() const override { return stream_; }

  // The allocator hands freed memory only to later work on the same stream, so nothing waits.
  void* scratch(size_t bytes) override {
    const int64_t size = static_cast<int64_t>(bytes);
    scratch_.push_back(at::empty({size}, on_device_.options().dtype(at::kByte)));
    return scratch_.back().mutable_data_ptr();
  }

 private:
  const at::Tensor& on_device_;
  std::optional<c10::DeviceGuard> guard_;
  void* stream_ = nullptr;
  std::vector<at::Tensor> scratch_;
};

template <typename Problem>
void run_on_gpu(const Problem& problem, const at::Tensor& on_device) {
  TorchQueue queue(on_device);
  gpu::run(problem, queue);
}

}  // namespace megablocks

#else

namespace megablocks {

template <typename Problem>
void run_on_gpu(const Problem&, const at::Tensor& on_device) {
  TORCH_CHECK(false, "megablocks_ops was built for the CPU only, but got a tensor on ",
              on_device.device(), ". Build it for the GPU with `invoke build.full`.");
}

}  // namespace megablocks

#endif
