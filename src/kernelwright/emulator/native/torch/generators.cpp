// The device's random number generators: a Philox seed and offset, as in a ROCm build of torch.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/PhiloxRNGEngine.h>

#include <cstring>

#include "hunt/operations.h"
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {
namespace {

// It takes the place of at::CUDAGeneratorImpl, whose fields serve graph capture and change with
// each release. Extensions reach it through the virtual functions, and through those at the end.
class PhiloxGenerator final : public c10::GeneratorImpl {
 public:
  PhiloxGenerator() : GeneratorImpl(kDevice, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  uint64_t get_offset() const override { return state_.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state_.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state_, "RNG state is wrong size");
    std::memcpy(&state_, bytes.data(), sizeof state_);
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state_}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof state_);
    return bytes.getIntrusivePtr();
  }

 private:
  struct State {
    uint64_t seed = c10::default_rng_seed_val;
    uint64_t offset = 0;
  };

  GeneratorImpl* clone_impl() const override {
    auto* twin = new PhiloxGenerator;
    twin->state_ = state_;
    return twin;
  }

  State state_;
};

}  // namespace

at::Generator draw_cpu_generator(const std::optional<at::Generator>& chosen) {
  auto* source = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      chosen, at::cuda::detail::getDefaultCUDAGenerator());
  hunt::note_draw();
  std::lock_guard lock(source->mutex_);
  const auto [seed, offset] = source->philox_engine_inputs(4);
  return at::detail::createCPUGenerator(at::Philox4_32(seed, 0, offset / 4)());
}

}  // namespace emulator::device

namespace at {

Generator cuda::detail::createCUDAGenerator(DeviceIndex index) {
  emulator::device::check_index(index);
  return make_generator<emulator::device::PhiloxGenerator>();
}

const Generator& cuda::detail::getDefaultCUDAGenerator(DeviceIndex index) {
  emulator::device::check_index(index);
  static const Generator& only = *[] {
    auto* generator = new Generator(createCUDAGenerator());
    generator->seed();
    return generator;
  }();
  return only;
}

DeviceType CUDAGeneratorImpl::device_type() { return kCUDA; }
uint64_t CUDAGeneratorImpl::philox_offset_per_thread() const { return get_offset(); }
void CUDAGeneratorImpl::set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t increment) {
  const uint64_t offset = get_offset();
  // Philox makes four numbers at a time.
  set_offset(offset + (increment + 3) / 4 * 4);
  return {current_seed(), offset};
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
  const auto [seed, offset] = philox_engine_inputs(increment);
  return {seed, offset};
}

}  // namespace at
