// Buffers that are described by hand, and loads into shared memory.
#include "cases.h"

constexpr int kNoSize = 0x7fffffff;

struct Buffer {
  uint64_t start;
  int bytes;
};

__device__ Buffer buffer_of(const void* start, int bytes) { return {uint64_t(start), bytes}; }

// At -O0 the compiler has no scalar registers to give, so a statement fills s[20:23] by itself.
#define DESCRIBE                                                         \
  "v_readfirstlane_b32 s20, %[low]\n v_readfirstlane_b32 s21, %[high]\n" \
  "v_readfirstlane_b32 s22, %[bytes]\n s_mov_b32 s23, 0x20000\n s_nop 4\n"
#define DESCRIBED(buffer) \
  [low] "v"(int(buffer.start)), [high] "v"(int(buffer.start >> 32)), [bytes] "v"(buffer.bytes)
#define CLOBBERS "s20", "s21", "s22", "s23", "memory"

// `before` is what the result's register holds until then.
__device__ __forceinline__ int read_at(Buffer buffer, int offset, int before = 0) {
  asm volatile(DESCRIBE "buffer_load_dword %0, %1, s[20:23], 0 offen\n s_waitcnt vmcnt(0)"
               : "+v"(before)
               : "v"(offset), DESCRIBED(buffer)
               : CLOBBERS);
  return before;
}

__device__ __forceinline__ void write_at(Buffer buffer, int offset, int value) {
  asm volatile(DESCRIBE "buffer_store_dword %0, %1, s[20:23], 0 offen"
               :
               : "v"(value), "v"(offset), DESCRIBED(buffer)
               : CLOBBERS);
}

#define OWN (4 * int(threadIdx.x))

// clang-format off
CASE(true_size_drops_both_ends, 64) { y[read_at(buffer_of(x, 100), OWN - 8)] = 1; }
CASE(minus_one_is_a_mask, 64) { y[read_at(buffer_of(x, kNoSize), OWN < n ? OWN : -1)] = 1; }
CASE(minus_one_masks_at_tritons_size, 64) { y[read_at(buffer_of(x, kNoSize - 1), OWN < n ? OWN : -1)] = 1; }
CASE(two_gigabytes_are_a_mask, 64) { write_at(buffer_of(y, kNoSize), OWN | (OWN > n) << 31, 1); }
CASE(dropped_writes_do_not_race, 128) { write_at(buffer_of(y, 256), OWN, OWN); }
CASE(zero_from_a_view_is_unused, 64) { const int got = read_at(buffer_of(x + 8, kNoSize), OWN - 8); y[threadIdx.x] = OWN < 8 ? 0 : got; }

CASE(size_is_too_large, 64) { *y = read_at(buffer_of(x, 8192), 4000 + OWN); }  // size_is_too_large
CASE(index_is_negative, 64) { read_at(buffer_of(x, kNoSize), OWN - 8); }  // index_is_negative
CASE(write_before_a_view, 64) { write_at(buffer_of(y + 8, kNoSize), OWN - 8, 1); }  // write_before_a_view
CASE(buffer_writes_race, 128) { write_at(buffer_of(y, 4096), OWN % 256, OWN); }  // buffer_writes_race
// clang-format on

CASE(dropped_lane_is_written, 64) {
  __shared__ volatile int unwritten[64];
  y[read_at(buffer_of(x, 16), OWN, unwritten[threadIdx.x])] = 1;
}

// Each wave loads its 64 words of the tile twice over, and reads the first copy of its own or of
// the other wave's. All is in one statement, so that the compiler adds no wait.
#define DIRECT_LOADS(between, partner)                                                       \
  __shared__ int tile[256];                                                                  \
  const int start = int(uint64_t(tile));                                                     \
  const Buffer buffer = buffer_of(x, 4096);                                                  \
  int value;                                                                                 \
  asm volatile(                                                                              \
      "v_readfirstlane_b32 s20, %[place]\n s_mov_b32 m0, s20\n" DESCRIBE                     \
      "buffer_load_dword %[own], s[20:23], 0 offen lds\n"                                    \
      "buffer_load_dword %[own], s[20:23], 0 offen offset:512 lds\n" between                 \
      "\n ds_read_b32 %[value], %[read]\n s_waitcnt vmcnt(0) lgkmcnt(0)"                     \
      : [value] "=&v"(value)                                                                 \
      : [place] "v"(start + OWN), [own] "v"(OWN), [read] "v"(start + (OWN ^ 4 * (partner))), \
        DESCRIBED(buffer)                                                                    \
      : CLOBBERS)
#define EXPECT_LOADED(partner) \
  if (value != (threadIdx.x ^ (partner))) __builtin_trap()

// clang-format off
CASE(direct_load_is_waited_for, 128) { DIRECT_LOADS("s_waitcnt vmcnt(1)", 1); EXPECT_LOADED(1); }
CASE(direct_load_is_shared, 128) { DIRECT_LOADS("s_waitcnt vmcnt(1)\n s_barrier", n); EXPECT_LOADED(n); }
CASE(direct_load_spans_a_barrier, 128) { DIRECT_LOADS("s_barrier\n s_waitcnt vmcnt(1)\n s_barrier", n); EXPECT_LOADED(n); }
CASE(early_read_is_unused, 128) { DIRECT_LOADS("", 1); }

CASE(direct_load_is_read_early, 128) { DIRECT_LOADS("s_waitcnt vmcnt(2)", 1); y[threadIdx.x] = value; }  // direct_load_is_read_early
CASE(wait_follows_the_barrier, 128) { DIRECT_LOADS("s_barrier\n s_waitcnt vmcnt(0)", n); y[threadIdx.x] = value; }  // wait_follows_the_barrier
CASE(direct_load_has_no_barrier, 128) { DIRECT_LOADS("s_waitcnt vmcnt(0)", n); y[threadIdx.x] = value; }  // direct_load_has_no_barrier
// clang-format on

// Each 16 lanes read 4 rows of 16 halves, of which only the first 12 columns are written.
__device__ __forceinline__ int transposed_column() {
  int2 column{};
#ifdef __gfx950__
  __shared__ volatile short tile[16][16];
  for (int row = threadIdx.x / 16; row < 16 && threadIdx.x % 16 < 12; row += 4) {
    tile[row][threadIdx.x % 16] = 0;
  }
  asm volatile("ds_read_b64_tr_b16 %0, %1\n s_waitcnt lgkmcnt(0)"
               : "=v"(*reinterpret_cast<uint64_t*>(&column))
               : "v"(int(uint64_t(tile)) + 2 * OWN)
               : "memory");
#endif
  return column.x | column.y;
}

// clang-format off
CASE(written_columns_are_used, 64) { const int index = transposed_column(); if (threadIdx.x % 16 < 12) y[index] = 1; }
CASE(unwritten_column_is_used, 64) { const int index = transposed_column(); if (threadIdx.x == 12) y[index] = 1; }  // unwritten_column_is_used
// clang-format on

// The size is the one that Triton gives every buffer.
__global__ void buffer_is_too_large(int* x, int offset) {
  write_at(buffer_of(x, kNoSize - 1), offset + OWN, 1);  // buffer_is_too_large
}

SCENARIO_OF(buffer_is_too_large) {
  buffer_is_too_large<<<1, 64>>>(on_device((1 << 29) + 4096), (1u << 31) + 8192);
}
