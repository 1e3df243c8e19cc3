// Streams. A stream's id is its HIP handle, so the default stream's is 0.
#include "streams/streams.h"

#include <array>
#include <mutex>

#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {
namespace {

// Like torch's, it hands out a fixed number of streams in turn, and never destroys one.
hipStream_t next_in_pool(bool is_urgent) {
  struct Pool {
    std::array<hipStream_t, 32> streams = {};
    size_t taken = 0;
  };
  static std::mutex mutex;
  static Pool pools[2];
  std::lock_guard lock(mutex);
  Pool& pool = pools[is_urgent];
  hipStream_t& stream = pool.streams[pool.taken++ % pool.streams.size()];
  if (!stream) {
    C10_CUDA_CHECK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, is_urgent ? -1 : 0));
  }
  return stream;
}

}  // namespace
}  // namespace emulator::device

namespace GPU_NAMESPACE {

hipStream_t CUDAStream::stream() const { return reinterpret_cast<hipStream_t>(id()); }

#if TORCH_SINCE(11)
bool CUDAStream::query() const { return hipStreamQuery(stream()) == hipSuccess; }
void CUDAStream::synchronize() const { C10_CUDA_CHECK(hipStreamSynchronize(stream())); }
#endif

CUDAStream getStreamFromExternal(hipStream_t stream, DeviceIndex index) {
  emulator::device::check_index(index);
  const Device device(emulator::device::kStreamType, 0);
  return CUDAStream(Stream(Stream::UNSAFE, device, reinterpret_cast<StreamId>(stream)));
}

CUDAStream getStreamFromPool(const bool is_urgent, DeviceIndex index) {
  return getStreamFromExternal(emulator::device::next_in_pool(is_urgent), index);
}

CUDAStream getStreamFromPool(const int priority, DeviceIndex index) {
  return getStreamFromPool(priority < 0, index);
}

CUDAStream getDefaultCUDAStream(DeviceIndex index) { return getStreamFromExternal(nullptr, index); }

CUDAStream getCurrentCUDAStream(DeviceIndex index) {
  void* handle = const_cast<void*>(emulator::streams::torch_stream());
  return getStreamFromExternal(static_cast<hipStream_t>(handle), index);
}

void setCurrentCUDAStream(CUDAStream stream) {
  emulator::streams::torch_stream() = stream.stream();
}

std::ostream& operator<<(std::ostream& out, const CUDAStream& stream) {
  return out << stream.unwrap();
}

}  // namespace GPU_NAMESPACE
