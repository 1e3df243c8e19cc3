// Cross-lane operations against their definitions. Lane n starts with the value 100 + n.
#include <hip/hip_runtime.h>

#include <hipcub/block/block_radix_sort.hpp>
#include <hipcub/block/block_scan.hpp>

#include "../scenarios.h"

template <typename F>
__global__ void on_lanes(F function, uint64_t active, int* out) {
  const int lane = threadIdx.x;
  // In a sum, the zero from an inactive lane gets only a warning.
  if (active >> lane & 1) out[lane] += function(lane, 100 + lane);
}

// `definition` is given `from(n)`: lane n's value, or `absent` if there is no such active lane.
#define LANES(operation, absent, definition)                                                \
  for (const uint64_t active : {~uint64_t{0}, uint64_t{0x7fa5'0f3c'ffee'81f6}}) {           \
    int* out = on_device(64);                                                               \
    OK(hipMemset(out, 0, 64 * sizeof(int)));                                                \
    on_lanes<<<1, 64>>>([] __device__(int lane, int x) { return operation; }, active, out); \
    const auto from = [&](int n) {                                                          \
      return n >= 0 && n < 64 && active >> n & 1 ? 100 + n : absent;                        \
    };                                                                                      \
    const Ints got = on_host(out, 64);                                                      \
    for (int lane = 0; lane < 64; ++lane) {                                                 \
      if (active >> lane & 1 && got[lane] != (definition)) EXPECT(!#operation);             \
    }                                                                                       \
  }

#define DPP(control) __builtin_amdgcn_update_dpp(7, x, control, 0xf, 0xf, false)

SCENARIO(shuffles) {
  LANES(__shfl(x, 33), 0, from(33));
  LANES(__shfl(x, lane * 5, 16), 0, from(lane / 16 * 16 + lane * 5 % 16));
  LANES(__shfl_up(x, 3), 0, from(lane < 3 ? lane : lane - 3));
  LANES(__shfl_down(x, 9, 32), 0, from(lane % 32 + 9 < 32 ? lane + 9 : lane));
  LANES(__shfl_xor(x, 32), 0, from(lane ^ 32));
  LANES(__builtin_amdgcn_ds_permute(4 * (lane + 7), x), 0, from((lane + 57) % 64));
  LANES(__builtin_amdgcn_ds_swizzle(x, 0x801b), 0, from(lane ^ 3));
  LANES(__builtin_amdgcn_ds_swizzle(x, 16 << 10 | 1 << 5 | 0x1c), 0, from((lane & ~3 | 1) ^ 16));
  LANES(__builtin_amdgcn_readfirstlane(x), 0, from(__builtin_ctzl(active)));
  LANES(__builtin_amdgcn_readlane(x, 61), 0, from(61));
}

SCENARIO(votes) {
  LANES(int(__ballot(lane % 3 == 0) >> 32), 0, int((active & 0x9249249249249249) >> 32));
  LANES(__any(lane == 63) + 2 * __all(lane > 0), 0, int(active >> 63) + 2 * !(active & 1));
  LANES(int(__lane_id()), 0, lane);
  LANES(int(__builtin_amdgcn_mbcnt_hi(0xf0f0, __builtin_amdgcn_mbcnt_lo(0xff00ff, 0))), 0,
        __builtin_popcountl(0xf0f000ff00ff & ((uint64_t{1} << lane) - 1)));
}

SCENARIO(row_operations) {
  LANES(DPP(0x4e), 7, from(lane ^ 2));
  LANES(DPP(0x103), 7, lane % 16 < 13 ? from(lane + 3) : 7);
  LANES(DPP(0x112), 7, lane % 16 >= 2 ? from(lane - 2) : 7);
  LANES(DPP(0x125), 7, from(lane / 16 * 16 + (lane + 11) % 16));
  LANES(DPP(0x130), 7, from(lane + 1));
  LANES(DPP(0x134), 7, from((lane + 1) % 64));
  LANES(DPP(0x138), 7, from(lane - 1));
  LANES(DPP(0x13c), 7, from((lane + 63) % 64));
  LANES(DPP(0x140), 7, from(lane / 16 * 16 + 15 - lane % 16));
  LANES(DPP(0x141), 7, from(lane / 8 * 8 + 7 - lane % 8));
  LANES(DPP(0x159), 7, from(lane / 16 * 16 + 9));
  LANES(__builtin_amdgcn_update_dpp(7, x, 0x142, 0xa, 0xf, false), 7,
        lane / 16 % 2 ? from(lane / 16 * 16 - 1) : 7);
  LANES(__builtin_amdgcn_update_dpp(7, x, 0x143, 0xc, 0xf, false), 7, lane >= 32 ? from(31) : 7);
  LANES(__builtin_amdgcn_update_dpp(7, x, 0x111, 0xf, 0x5, true), 0,
        lane & 4    ? 7
        : lane % 16 ? from(lane - 1)
                    : 0);
  LANES(x - __builtin_amdgcn_update_dpp(0, x, 0x111, 0xf, 0xf, true), 0,
        from(lane) - (lane % 16 ? from(lane - 1) : 0));
}

__global__ void sort_and_scan(int* out) {
  using Sort = hipcub::BlockRadixSort<int, 128, 2>;
  using Scan = hipcub::BlockScan<int, 128>;
  __shared__ union {
    Sort::TempStorage sort;
    Scan::TempStorage scan;
  } storage;
  int keys[] = {int(threadIdx.x * 77 % 128), int(255 - threadIdx.x)};
  Sort(storage.sort).Sort(keys, 0, 8);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(keys, keys);
  out[2 * threadIdx.x] = keys[0];
  out[2 * threadIdx.x + 1] = keys[1];
}

SCENARIO(hipcub_block) {
  int* out = on_device(256);
  sort_and_scan<<<1, 128>>>(out);
  const Ints sums = on_host(out, 256);
  for (int i = 0; i < 256; ++i) EXPECT(sums[i] == i * (i + 1) / 2);
}
