#include "cases.h"

CASE(negative_offset_is_unsigned, 64) {
  y[threadIdx.x] = (x + 100)[threadIdx.x - n];  // negative_offset_is_unsigned
}

CASE(small_allocation_is_far_above, 64) {
  y[threadIdx.x] = x[threadIdx.x - (int64_t{n} << 26)];  // small_allocation_is_far_above
}

__global__ void row_overflows(const uint8_t* rows, int* y, int row, int width) {
  const int64_t start = int(unsigned(row) * width);
  y[threadIdx.x] = rows[start + threadIdx.x];  // row_overflows
}

// Without room before the rows, the address would be in the allocation that is made first.
SCENARIO_OF(row_overflows) {
  on_device<uint8_t>(64 << 20);
  row_overflows<<<1, 64>>>(on_device<uint8_t>(size_t{2049} << 20), on_device(64), 2048, 1 << 20);
}
