// Segment offsets live on the device, where checking them would make the host wait.
// Kernels reach them through these functions, which stay in bounds whatever the offsets are.
#pragma once

#include "device/runtime.h"

namespace megablocks::gpu {

// The first segment in [low, high) that ends after `position`, or `high` when none does.
__device__ inline int segment_holding(Segments segments, int64_t position, int low, int high) {
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (segments.ends[middle] > position) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

__device__ inline int segment_holding(Segments segments, int64_t position) {
  return segment_holding(segments, position, 0, static_cast<int>(segments.count));
}

struct Range {
  int64_t begin;
  int64_t end;
};

__device__ inline Range segment_range(Segments segments, int64_t segment, int64_t limit) {
  const int64_t begin = segment == 0 ? 0 : segments.ends[segment - 1];
  return {larger(begin, 0), smaller(segments.ends[segment], limit)};
}

}  // namespace megablocks::gpu
