// What torch's device-neutral core asks of its GPU library.
#include <ATen/detail/CUDAHooksInterface.h>

#include <algorithm>

#include "hip/unread_errors.h"
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {
namespace {

// It claims no MIOpen, rocSOLVER or MAGMA, so torch takes its plain paths.
struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasROCM() const override { return true; }
  bool hasPrimaryContext(at::DeviceIndex index) const override { return index == 0; }
  int getNumGPUs() const override { return 1; }
  at::DeviceIndex deviceCount() const override { return 1; }
  at::DeviceIndex current_device() const override { return 0; }
  at::DeviceIndex getCurrentDevice() const override { return 0; }
  at::Device getDeviceFromPtr(void*) const override { return kDevice; }
  at::Allocator* getCUDADeviceAllocator() const override { return device_allocator(); }
  at::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  std::string showConfig() const override { return "  - An emulated AMD GPU\n"; }
  void deviceSynchronize(at::DeviceIndex) const override { gpu::device_synchronize(); }

  const at::Generator& getDefaultGenerator(at::DeviceIndex index) const override {
    return at::cuda::detail::getDefaultCUDAGenerator(index);
  }

  at::Generator getNewGenerator(at::DeviceIndex index) const override {
    return at::cuda::detail::createCUDAGenerator(index);
  }

  bool isPinnedPtr(const void* address) const override {
    hipPointerAttribute_t about;
    if (hipPointerGetAttributes(&about, address) == hipSuccess) {
      return about.type == hipMemoryTypeHost;
    }
    std::ignore = hipGetLastError();
    return false;
  }

  bool isGPUArch(const std::vector<std::string>& archs, at::DeviceIndex index) const override {
    const std::string_view own = at::cuda::getDeviceProperties(index)->gcnArchName;
    return std::ranges::any_of(archs, [&](const auto& arch) { return own.find(arch) != own.npos; });
  }
};

}  // namespace

void install_hooks() {
  at::CUDAHooksRegistry()->Register(
      "CUDAHooks", [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); },
      c10::REGISTRY_PREFERRED);
  // torch keeps the hooks that it finds when it first asks.
  TORCH_CHECK(dynamic_cast<const Hooks*>(&at::detail::getCUDAHooks()),
              "torch chose its GPU library before the emulator was loaded");
  c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, new Guard);
#if !TORCH_SINCE(11)
  c10::impl::DeviceGuardImplRegistrar(kStreamType, new c10::hip::impl::HIPGuardImpl);
#endif
}

// Null, or why it failed.
DEVICE_EXPORT const char* emulated_device_install() {
  try {
    install_allocators();
    install_hooks();
    install_ops();
    install_watchers();
    std::atexit(hip::warn_of_unread_errors);
    return nullptr;
  } catch (const c10::Error& error) {
    static const std::string reason = error.what_without_backtrace();
    return reason.c_str();
  }
}

}  // namespace emulator::device

// Like extensions, `Hooks` is compiled for ROCm, which adds virtual functions ahead of
// deviceSynchronize. torch's own copy of this function, its caller, would call the wrong one.
namespace torch::cuda {
[[gnu::visibility("default")]] void synchronize(int64_t) { gpu::device_synchronize(); }
}  // namespace torch::cuda
