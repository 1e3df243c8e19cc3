#include "cases.h"

// Each statement holds all of its instructions, so that the compiler cannot change the outcome.
#define WITH_LOADS(text)                                                                        \
  __shared__ int tile[64];                                                                      \
  tile[threadIdx.x] = threadIdx.x;                                                              \
  __syncthreads();                                                                              \
  int a = 0, b = 0, s;                                                                          \
  asm volatile(text "\n s_waitcnt vmcnt(0) lgkmcnt(0)"                                          \
               : [a] "+&v"(a), [b] "+&v"(b), [s] "=&s"(s)                                       \
               : [global] "v"(x + threadIdx.x), [uniform] "s"(__builtin_amdgcn_dispatch_ptr()), \
                 [flat] "v"(+tile), [shared] "v"(4 * threadIdx.x), [out] "v"(y + threadIdx.x)   \
               : "memory", "s20", "s21", "scc");                                                \
  y[threadIdx.x] = a + b + tile[63 - threadIdx.x]

#define GLOBAL(to) "global_load_dword %[" #to "], %[global], off\n"
#define SHARED(to) "ds_read_b32 %[" #to "], %[shared]\n"
#define FLAT(from) "flat_load_dword %[a], %[" #from "]\n"
#define SCALAR "s_load_dword %[s], %[uniform], 0\n"
#define STORE "global_store_dword %[out], %[shared], off\n"
#define WAIT(counts) "s_waitcnt " #counts "\n"
#define USE(value) "v_add_u32 %[a], %[" #value "], %[a]\n"
#define HALF "s_mov_b64 s[20:21], exec\n s_mov_b32 exec_hi, 0\n"
#define OTHER_HALF "s_not_b64 exec, exec\n"
#define WHOLE "s_mov_b64 exec, s[20:21]\n"

// clang-format off
CASE(waits_for_the_first_of_two, 64) { WITH_LOADS(GLOBAL(a) GLOBAL(b) WAIT(vmcnt(1)) USE(a)); }
CASE(waits_past_a_store, 64) { WITH_LOADS(GLOBAL(a) STORE WAIT(vmcnt(1)) USE(a)); }
CASE(waits_past_a_shared_read, 64) { WITH_LOADS(SHARED(a) SCALAR SHARED(b) WAIT(lgkmcnt(1)) USE(a)); }
CASE(loads_twice_in_order, 64) { WITH_LOADS(GLOBAL(a) GLOBAL(a)); }
CASE(waits_for_flat_global, 64) { WITH_LOADS(FLAT(global) WAIT(vmcnt(0)) USE(a)); }
CASE(uses_other_lanes, 64) { WITH_LOADS(HALF GLOBAL(a) OTHER_HALF USE(a) WHOLE); }
CASE(branches_past_the_use, 64) { WITH_LOADS(GLOBAL(a) "s_cbranch_execnz 1f\n" USE(a) "1:"); }

CASE(no_wait, 64) { WITH_LOADS(GLOBAL(a) USE(a)); }  // no_wait
CASE(count_too_high, 64) { WITH_LOADS(GLOBAL(b) GLOBAL(a) WAIT(vmcnt(1)) USE(a)); }  // count_too_high
CASE(wrong_counter, 64) { WITH_LOADS(SHARED(a) WAIT(vmcnt(0)) USE(a)); }  // wrong_counter
CASE(overwritten, 64) { WITH_LOADS(GLOBAL(a) "v_mov_b32 %[a], 0"); }  // overwritten
CASE(overtaken, 64) { WITH_LOADS(GLOBAL(a) SHARED(a)); }  // overtaken
CASE(scalar_in_any_order, 64) { WITH_LOADS(SCALAR SHARED(b) WAIT(lgkmcnt(1)) USE(s)); }  // scalar_in_any_order
CASE(scalar_is_no_follower, 64) { WITH_LOADS(SHARED(a) SCALAR WAIT(lgkmcnt(1)) USE(a)); }  // scalar_is_no_follower
CASE(flat_shared, 64) { WITH_LOADS(FLAT(flat) WAIT(vmcnt(0)) USE(a)); }  // flat_shared
CASE(permuted, 64) { WITH_LOADS("ds_bpermute_b32 %[a], %[shared], %[b]\n" USE(a)); }  // permuted
CASE(returned, 64) { WITH_LOADS("ds_add_rtn_u32 %[a], %[shared], %[b]\n" USE(a)); }  // returned
CASE(next_turn, 64) { WITH_LOADS("s_mov_b32 s20, 1\n 1:" USE(a) GLOBAL(a) "s_sub_u32 s20, s20, 1\n s_cbranch_scc0 1b"); }  // next_turn
// clang-format on

template <bool waits>
__device__ __forceinline__ void exchange(int* y, int partner) {
  __shared__ int tile[128];
  const auto place = uint32_t(uint64_t(tile + threadIdx.x));
  asm volatile("ds_write_b32 %0, %0" ::"v"(place) : "memory");  // store_crosses_barrier
  if (waits) asm volatile("s_waitcnt lgkmcnt(0)" ::: "memory");
  asm volatile("s_barrier" ::: "memory");
  y[threadIdx.x] = tile[threadIdx.x ^ partner];
}

CASE(store_is_waited_for, 128) { exchange<true>(y, n); }
CASE(store_stays_in_its_wave, 128) { exchange<false>(y, n - 1); }
CASE(store_crosses_barrier, 128) { exchange<false>(y, n); }
