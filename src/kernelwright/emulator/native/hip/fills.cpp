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
  for (size_t z = 0; z < size.depth; ++z) {
    for (size_t y = 0; y < size.height; ++y) {
      std::fill_n(reinterpret_cast<Word*>(to.row(y, z)), size.width / sizeof word, word);
    }
  }
  return finish(hipSuccess);
}

}  // namespace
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
  return hipMemsetAsync(to, byte, bytes, nullptr);
}

hipError_t hipMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return hipMemset2DAsync(to, pitch, byte, width, height, nullptr);
}

hipError_t hipMemset3D(hipPitchedPtr to, int byte, hipExtent size) {
  return hipMemset3DAsync(to, byte, size, nullptr);
}

hipError_t hipMemsetD8(void* to, unsigned char byte, size_t count) {
  return hipMemsetD8Async(to, byte, count, nullptr);
}

hipError_t hipMemsetD16(void* to, unsigned short word, size_t count) {
  return hipMemsetD16Async(to, word, count, nullptr);
}

hipError_t hipMemsetD32(void* to, int word, size_t count) {
  return hipMemsetD32Async(to, word, count, nullptr);
}

}  // extern "C"
