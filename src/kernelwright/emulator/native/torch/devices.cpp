// The functions by which extensions count, choose and describe devices.
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace GPU_NAMESPACE {

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex device_count_ensure_non_zero() { return 1; }
DeviceIndex current_device() { return 0; }
void set_device(DeviceIndex index, const bool) { emulator::device::check_index(index); }
void device_synchronize() { C10_CUDA_CHECK(hipDeviceSynchronize()); }
void warn_or_error_on_sync() { emulator::device::refuse("torch's sync debug mode"); }
bool hasPrimaryContext(DeviceIndex index) { return index == 0; }
std::optional<DeviceIndex> getDeviceIndexWithPrimaryContext() { return 0; }

hipError_t GetDeviceCount(int* count) { return hipGetDeviceCount(count); }
hipError_t MaybeSetDevice(DeviceIndex index) { return hipSetDevice(index); }
DeviceIndex MaybeExchangeDevice(DeviceIndex index) { return ExchangeDevice(index); }
void SetTargetDevice() {}

hipError_t GetDevice(DeviceIndex* index) {
  *index = 0;
  return hipSuccess;
}

hipError_t SetDevice(DeviceIndex index, const bool) {
  set_device(index);
  return hipSuccess;
}

DeviceIndex ExchangeDevice(DeviceIndex index) {
  set_device(index);
  return 0;
}

}  // namespace GPU_NAMESPACE

namespace at::cuda {

hipDeviceProp_t* getCurrentDeviceProperties() {
  static hipDeviceProp_t properties = [] {
    hipDeviceProp_t asked;
    C10_CUDA_CHECK(hipGetDeviceProperties(&asked, 0));
    return asked;
  }();
  return &properties;
}

hipDeviceProp_t* getDeviceProperties(c10::DeviceIndex index) {
  emulator::device::check_index(index);
  return getCurrentDeviceProperties();
}

int warp_size() { return getCurrentDeviceProperties()->warpSize; }
bool canDeviceAccessPeer(c10::DeviceIndex, c10::DeviceIndex) { return false; }
c10::Allocator* getCUDADeviceAllocator() { return emulator::device::device_allocator(); }

}  // namespace at::cuda

// The fields of torch.cuda.get_device_properties(), as JSON.
DEVICE_EXPORT const char* emulated_device_properties() {
  static const std::string json = [] {
    const hipDeviceProp_t& device = *at::cuda::getCurrentDeviceProperties();
    const std::pair<const char*, int64_t> numbers[] = {
        {"major", device.major},
        {"minor", device.minor},
        {"warp_size", device.warpSize},
        {"total_memory", device.totalGlobalMem},
        {"multi_processor_count", device.multiProcessorCount},
        {"max_threads_per_block", device.maxThreadsPerBlock},
        {"max_threads_per_multi_processor", device.maxThreadsPerMultiProcessor},
        {"regs_per_multiprocessor", device.regsPerMultiprocessor},
        {"shared_memory_per_block", device.sharedMemPerBlock},
        {"shared_memory_per_multiprocessor", device.sharedMemPerMultiprocessor},
        {"L2_cache_size", device.l2CacheSize},
        {"clock_rate", device.clockRate},
        {"memory_clock_rate", device.memoryClockRate},
        {"memory_bus_width", device.memoryBusWidth},
        {"is_integrated", device.integrated},
        {"is_multi_gpu_board", device.isMultiGpuBoard},
        {"pci_bus_id", device.pciBusID},
        {"pci_device_id", device.pciDeviceID},
        {"pci_domain_id", device.pciDomainID},
    };
    std::string text = c10::str("{\"name\": \"", &device.name[0], "\", \"gcnArchName\": \"",
                                &device.gcnArchName[0], '"');
    for (const auto& [name, number] : numbers) text += c10::str(", \"", name, "\": ", number);
    return text + '}';
  }();
  return json.c_str();
}
