// The forms of hipMemset.
#include <algorithm>

#include "hip/bounds.h"
#include "hip/rows.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

template <typename Word>
hipError_t fill_rows(Rows to, Word word, hipExtent size, hipStream_t stream) {
  if (!is_stream(stream)) return finish(hipErrorInvalidHandle);
  if (is_empty(size)) return finish(hipSuccess);
  if (!to.start || size.width > to.pitch ||
      !check_bounds("hipMemset writes", to.start, to.span(size))) {
    return finish(hipErrorInvalidValue);
  }
  Work work("hipMemset", stream, CallSite::of_caller());
  work.writes(to.region(size));
  for (size_t z = 0; z < size.depth; ++z) {
    for (size_t y = 0; y < size.height; ++y) {
      std::fill_n(reinterpret_cast<Word*>(to.row(y, z)), size.width / sizeof word, word);
    }
  }
  work.finish();
  return finish(hipSuccess);
}

// Whatever its name says, a fill does not wait if it starts where device memory was allocated.
hipError_t finish_fill(const void* to, hipStream_t stream, hipError_t status) {
  const std::optional<Allocation> allocation = allocation_of(to);
  const bool is_asynchronous = allocation && allocation->space == Space::device &&
                               allocation->start == reinterpret_cast<uint64_t>(to);
  return is_asynchronous ? status : finish_on(stream, status);
}

}  // namespace

hipError_t fill_bytes(void* to, int byte, size_t bytes, hipStream_t stream) {
  return finish_fill(to, stream, hipMemsetAsync(to, byte, bytes, stream));
}

}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipMemsetAsync(void* to, int byte, size_t bytes, hipStream_t stream) {
  return fill_rows<uint8_t>({to, bytes}, byte, {bytes, 1, 1}, stream);
}

hipError_t hipMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                            hipStream_t stream) {
  return fill_rows<uint8_t>({to, pitch}, byte, {width, height, 1}, stream);
}

hipError_t hipMemset3DAsync(hipPitchedPtr to, int byte, hipExtent size, hipStream_t stream) {
  return fill_rows<uint8_t>(Rows::of(to), byte, size, stream);
}

hipError_t hipMemsetD8Async(void* to, unsigned char byte, size_t count, hipStream_t stream) {
  return hipMemsetAsync(to, byte, count, stream);
}

hipError_t hipMemsetD16Async(void* to, unsigned short word, size_t count, hipStream_t stream) {
  return fill_rows({to, sizeof word}, word, {sizeof word, count, 1}, stream);
}

hipError_t hipMemsetD32Async(void* to, int word, size_t count, hipStream_t stream) {
  return fill_rows({to, sizeof word}, word, {sizeof word, count, 1}, stream);
}

hipError_t hipMemset(void* to, int byte, size_t bytes) {
  return fill_bytes(to, byte, bytes, nullptr);
}

hipError_t hipMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return finish_on(nullptr, hipMemset2DAsync(to, pitch, byte, width, height, nullptr));
}

hipError_t hipMemset3D(hipPitchedPtr to, int byte, hipExtent size) {
  return finish_on(nullptr, hipMemset3DAsync(to, byte, size, nullptr));
}

hipError_t hipMemsetD8(void* to, unsigned char byte, size_t count) {
  return hipMemset(to, byte, count);
}

hipError_t hipMemsetD16(void* to, unsigned short word, size_t count) {
  return finish_fill(to, nullptr, hipMemsetD16Async(to, word, count, nullptr));
}

hipError_t hipMemsetD32(void* to, int word, size_t count) {
  return finish_fill(to, nullptr, hipMemsetD32Async(to, word, count, nullptr));
}

}  // extern "C"
