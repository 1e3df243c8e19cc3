// Memory for tensors. Nothing is cached or rounded up, so that a kernel's accesses are checked
// against a tensor's exact size, and a freed tensor is known to be freed.
#include <ATen/core/CachingHostAllocator.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "hip/allocations.h"
#include "streams/streams.h"
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace GPU_NAMESPACE::CUDACachingAllocator {

std::atomic<CUDAAllocator*> allocator;

// The interface has dozens of functions, which change with each release. The included file is made
// from this release's header, and has a body for each that calls `refuse`.
class RefusingAllocator : public CUDAAllocator {
#include "torch/refused_allocator_functions.h"
};

}  // namespace GPU_NAMESPACE::CUDACachingAllocator

namespace emulator::device {
namespace {

using c10::CachingDeviceAllocator::DeviceStats;

void check_allocated(hipError_t error, size_t bytes) {
  if (error == hipErrorOutOfMemory) {
    std::ignore = hipGetLastError();
    C10_THROW_ERROR(OutOfMemoryError,
                    c10::str("HIP out of memory. Tried to allocate ", bytes, " bytes."));
  }
  C10_CUDA_CHECK(error);
}

class DeviceMemory final : public gpu::CUDACachingAllocator::RefusingAllocator {
 public:
  // Never destroyed: tensors are still freed while the process exits.
  static DeviceMemory& only() {
    static DeviceMemory& memory = *new DeviceMemory;
    return memory;
  }

  void* raw_alloc(size_t bytes) override {
    return raw_alloc_with_stream(bytes, gpu::getCurrentCUDAStream());
  }

  void* raw_alloc_with_stream(size_t bytes, hipStream_t stream) override {
    void* start = nullptr;
    if (bytes == 0) return start;
    check_allocated(hipMalloc(&start, bytes), bytes);
    streams::allocate_tensor(start, bytes, stream);
    std::lock_guard lock(mutex_);
    blocks_[start] = {bytes, stream};
    count_.increase(1);
    bytes_.increase(bytes);
    return start;
  }

  void raw_delete(void* start) override {
    if (!start) return;
    std::lock_guard lock(mutex_);
    const auto found = blocks_.extract(start);
    TORCH_CHECK(found, "invalid device pointer: ", start);
    count_.decrease(1);
    bytes_.decrease(found.mapped().bytes);
    streams::free_tensor(start, found.mapped().owner, found.mapped().recorded);
    hip::free_without_waiting(start);
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* start = raw_alloc(bytes);
    return {start, start, raw_deleter(), kDevice};
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return [](void* start) { only().raw_delete(start); };
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  DeviceStats getDeviceStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    DeviceStats stats;
    for (auto* each : {&stats.allocation, &stats.segment, &stats.active}) each->front() = count_;
    for (auto* each : {&stats.allocated_bytes, &stats.reserved_bytes, &stats.active_bytes,
                       &stats.requested_bytes}) {
      each->front() = bytes_;
    }
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    count_.reset_accumulated();
    bytes_.reset_accumulated();
  }

  void resetPeakStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    count_.reset_peak();
    bytes_.reset_peak();
  }

  std::string name() override { return "native"; }
  bool initialized() override { return true; }
  void init(int) override {}
  void emptyCache(c10::MempoolId_t) override {}

  void recordStream(const c10::DataPtr& memory, gpu::CUDAStream stream) override {
    recordStream(memory, stream.unwrap());
  }

  void recordStream(const c10::DataPtr& memory, c10::Stream stream) override {
    std::lock_guard lock(mutex_);
    const auto found = blocks_.find(memory.get());
    if (found == blocks_.end()) return;
    std::vector<StreamHandle>& recorded = found->second.recorded;
    const auto handle = reinterpret_cast<StreamHandle>(stream.id());
    if (!std::ranges::count(recorded, handle)) recorded.push_back(handle);
  }

 private:
  struct Block {
    size_t bytes;
    // The stream that it was allocated on, and those that `record_stream` has named.
    StreamHandle owner;
    std::vector<StreamHandle> recorded;
  };

  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  c10::CachingAllocator::Stat count_, bytes_;
};

class PinnedMemory final : public at::HostAllocator {
 public:
  static PinnedMemory& only() {
    static PinnedMemory& memory = *new PinnedMemory;
    return memory;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* start = nullptr;
    if (bytes) check_allocated(hipHostMalloc(&start, bytes, hipHostMallocDefault), bytes);
    return {start, start, [](void* start) { hip::free_without_waiting(start); }, c10::kCPU};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  bool record_event(void*, void*, c10::Stream) override { return true; }
  void empty_cache() override {}
  at::HostStats get_stats() override { refuse("statistics of pinned memory"); }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}
};

}  // namespace

c10::Allocator* device_allocator() { return &DeviceMemory::only(); }
c10::Allocator* pinned_allocator() { return &PinnedMemory::only(); }

void record_stream(const c10::DataPtr& memory, c10::Stream stream) {
  DeviceMemory::only().recordStream(memory, stream);
}

void install_allocators() {
  constexpr uint8_t kAboveTorchs = 1;
  gpu::CUDACachingAllocator::allocator = &DeviceMemory::only();
  c10::SetAllocator(c10::kCUDA, &DeviceMemory::only(), kAboveTorchs);
  at::setHostAllocator(c10::kCUDA, &PinnedMemory::only(), kAboveTorchs);
}

}  // namespace emulator::device

namespace c10::hip::HIPCachingAllocatorMasqueradingAsCUDA {

gpu::CUDACachingAllocator::CUDAAllocator* get() { return gpu::CUDACachingAllocator::get(); }

void recordStreamMasqueradingAsCUDA(const DataPtr& memory, HIPStreamMasqueradingAsCUDA stream) {
  emulator::device::record_stream(memory, stream.unwrap());
}

}  // namespace c10::hip::HIPCachingAllocatorMasqueradingAsCUDA
