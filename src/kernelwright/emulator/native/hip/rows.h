// The memory of a copy or a fill: rows of bytes, in slices. A plain one has a single row.
#pragma once

#include <cstdint>

#include "engine/region.h"
#include "hip/errors.h"
#include "hunt/operations.h"

namespace emulator::hip {

struct Rows {
  const void* start;
  size_t pitch = 0;
  size_t slice_pitch = 0;

  static Rows of(const hipPitchedPtr& memory, hipPos from = {}) {
    const Rows whole{memory.ptr, memory.pitch, memory.pitch * memory.ysize};
    return {whole.row(from.y, from.z) + from.x, whole.pitch, whole.slice_pitch};
  }

  char* row(size_t y, size_t z) const {
    return static_cast<char*>(const_cast<void*>(start)) + y * pitch + z * slice_pitch;
  }

  Region region(hipExtent size) const {
    return {start, size.width, {{size.height, pitch}, {size.depth, slice_pitch}}};
  }

  hunt::View view(hipExtent size) const {
    const auto address = reinterpret_cast<uint64_t>(start);
    return {address, 1, {{size.depth, slice_pitch}, {size.height, pitch}, {size.width, 1}}};
  }

  // From the first byte to the last. A size that overflows stays too large for any allocation.
  size_t span(hipExtent size) const {
    using Wide = unsigned __int128;
    const Wide bytes =
        Wide{size.depth - 1} * slice_pitch + Wide{size.height - 1} * pitch + size.width;
    return bytes > SIZE_MAX ? SIZE_MAX : bytes;
  }
};

inline bool is_empty(hipExtent size) { return !size.width || !size.height || !size.depth; }

}  // namespace emulator::hip
