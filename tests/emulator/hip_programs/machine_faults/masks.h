#include "cases.h"

CASE(masks_fit, 64) {
  const bool is_odd = threadIdx.x % 2;
  const uint64_t odd = __ballot(is_odd);
  y[threadIdx.x] = __shfl_xor_sync(is_odd ? odd : ~odd, x[threadIdx.x], 2);
  y[threadIdx.x] += __all_sync(~0ull, is_odd);
}

CASE(mask_names_too_many, 64) {
  int value = __shfl_sync(~0ull, x[threadIdx.x], 0);
  if (threadIdx.x < 3 || threadIdx.x == 9) {
    value += __any_sync(~0ull, value);  // mask_names_too_many
  }
  y[threadIdx.x] = __shfl_sync(~0ull, value, 1);
}

CASE(masks_differ, 64) {
  const uint64_t mask = threadIdx.x < n / 2 ? 0xffull : ~0xffull;
  y[threadIdx.x] = __shfl_down_sync(mask, x[threadIdx.x], 1);  // masks_differ
}

CASE(mask_is_empty, 64) {
  y[threadIdx.x] = __ballot_sync(uint64_t(n - 64), 1);  // mask_is_empty
}

CASE(own_trap, 64) {
  y[threadIdx.x] = __all_sync(~0ull, threadIdx.x % 2);
  if (n == 64) asm volatile("s_trap 2");  // own_trap
}
