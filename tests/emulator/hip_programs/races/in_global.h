// Uses of global memory on either side of the line between sound and racy.
#include <hip/hip_cooperative_groups.h>

#include "../scenarios.h"

constexpr int kWords = 1 << 16;

// `x` and `out` start as zeros, and `n` is 100. `t` is the thread, `b` its block, and `i` its
// number in the grid. `holds` is a test of the two arrays afterwards.
#define CASE(name, blocks, threads, holds, ...)                             \
  __global__ void name##_kernel(int* x, int* out, int* flags, int n) {      \
    const int t = threadIdx.x, b = blockIdx.x, i = b * blockDim.x + t;      \
    __shared__ int s[256];                                                  \
    __VA_ARGS__;                                                            \
  }                                                                         \
  SCENARIO(name) {                                                          \
    int *first = zeroed(kWords), *second = zeroed(kWords);                  \
    name##_kernel<<<blocks, threads>>>(first, second, zeroed(kWords), 100); \
    if (hipGetLastError() != hipSuccess) return;                            \
    const Ints x = on_host(first, kWords), out = on_host(second, kWords);   \
    EXPECT(holds);                                                          \
  }

#define LOAD(place, order, scope) \
  __hip_atomic_load(place, __ATOMIC_##order, __HIP_MEMORY_SCOPE_##scope)
#define STORE(place, value, order, scope) \
  __hip_atomic_store(place, value, __ATOMIC_##order, __HIP_MEMORY_SCOPE_##scope)

// The compiler can neither move nor drop an access across this.
__device__ __forceinline__ int kept(int value) {
  asm volatile("" : "+v"(value) : : "memory");
  return value;
}

// As torch adds to a number of 16 bits: by swapping its whole word.
__device__ void add_to_half(short* place, int more) {
  const int shift = reinterpret_cast<size_t>(place) % 4 * 8;
  unsigned* word = reinterpret_cast<unsigned*>(place - shift / 16);
  for (unsigned seen = *word, last = ~seen; seen != last;) {
    last = seen;
    seen = atomicCAS(word, last,
                     (last & ~(0xffffu << shift)) | ((last >> shift) + more & 0xffff) << shift);
  }
}

template <bool releases, bool acquires>
__device__ void sum_in_last_block(int* partial, int* out, int* arrived, int* is_last) {
  if (threadIdx.x == 70) partial[blockIdx.x] = blockIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) {
    releases ? __threadfence() : __threadfence_block();
    *is_last = atomicAdd(arrived, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!*is_last) return;
  if (acquires) __threadfence();
  for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x)
    atomicAdd(out, partial[block]);
  if (threadIdx.x == 0) *arrived = 0;
}

template <bool fences>
__device__ void count_under_lock(int* count, int* lock) {
  if (threadIdx.x % 64) return;
  while (atomicCAS(lock, 0, 1)) {
  }
  __threadfence();
  *count += 1;
  fences ? __threadfence() : __threadfence_block();
  atomicExch(lock, 0);
}

CASE(one_flag_from_all, 40, 128, out[5000] == 100, x[0] = n; kept(0); out[i] = x[0])
CASE(one_flag_for_each_block, 40, 128, out[5000] == 100, if (t == 0) x[0] = n; __syncthreads();
     out[i] = x[0])
CASE(bytes_of_other_blocks, 40, 64, x[0] == 0x03020100, reinterpret_cast<char*>(x)[t * 40 + b] += b)
CASE(exchange_across_a_barrier, 40, 256, out[0] == 255, x[i] = t; __syncthreads();
     out[i] = x[i ^ 255])
CASE(last_block, 3000, 128, out[0] == 2999 * 1500, sum_in_last_block<true, true>(x, out, flags, s))
CASE(lock, 20, 128, out[0] == 40, count_under_lock<true>(out, flags))
CASE(
    lock_opened_by_a_store, 20, 128, out[0] == 40, if (t % 64) return;
    while (__hip_atomic_exchange(flags, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {} out[0] +=
    1;
    STORE(flags, 0, RELEASE, AGENT))
CASE(
    chain_of_flags, 50, 64, x[49 * 64] == 50,
    while (b && !LOAD(flags + b - 1, ACQUIRE, AGENT)) {} x[i] = b ? x[i - 64] + 1 : 1;
    if (t == 0) STORE(flags + b, 1, RELEASE, AGENT))
// As rocPRIM's scans do, it needs no fence because the values bypass the caches too.
CASE(
    chain_of_atomic_values, 50, 1, x[49] == 50,
    while (b && !LOAD(flags + b - 1, RELAXED, AGENT)) {
    } STORE(x + b, b ? LOAD(x + b - 1, RELAXED, AGENT) + 1 : 1, RELAXED, AGENT);
    STORE(flags + b, 1, RELAXED, AGENT))
CASE(
    taking_turns, 20, 1, out[0] == 20, while (LOAD(flags, ACQUIRE, AGENT) != b) {} out[0] += 1;
    STORE(flags, b + 1, RELEASE, AGENT))
CASE(swaps_beside_stores, 8, 64, x[0] == (7 << 16 | 4),
     short* halves = reinterpret_cast<short*>(x) + 2 * t;
     if (b % 2) add_to_half(halves, 1); else if (b == 4) halves[1] = 7)
CASE(last_value_is_dropped, 3, 64, x[99] == 1, const int v = kept(x[min(i, n - 1)]);
     if (i < n) x[i] = v + 1)
CASE(first_value_is_dropped, 3, 64, x[128] == 1, const int v = kept(x[max(i, 128)]);
     if (i >= 128) x[i] = v + 1)
CASE(byte_of_a_word_is_dropped, 2, 1, out[0] == 0, if (b) reinterpret_cast<char*>(x)[1] = 1;
     else out[0] = kept(x[0]) & 0xff)
CASE(heap_is_reused, 4, 128, out[511] == 511, int* own = new int; *own = i; kept(0); out[i] = *own;
     delete own)
// These are run again after most of their work is done.
CASE(shares_only_at_its_end, 500, 128, x[0] == 1 && x[63999] == 1 && out[0] == 500, x[i] += 1;
     if (t == 0) atomicAdd(out, 1); if (b > 497 && t == 0) out[1] = n; if (i == 0) printf("once\n"))
CASE(writes_what_it_has_long_read, 1, 64, x[0] == 1 && out[0] == 1, out[t] += 1; int sum = 1;
     for (int k = 0; k < 600; ++k) sum += x[64 * k + t]; x[t] = sum)
CASE(many_fenced_counters, 250, 256, x[0] == 1, x[i] = 1; __threadfence();
     out[i] = atomicAdd(flags + (i * 2654435761u >> 9) * (i + 7) % 4093, 1))

CASE(any_block_wins, 300, 64, x[0] == 299, if (t == 5) x[0] = b)
CASE(last_block_does_not_acquire, 8, 128, out[0] == 28,
     sum_in_last_block<true, false>(x, out, flags, s))
CASE(peek_at_a_maximum, 8, 64, x[0] == 511, if (i > x[0]) atomicMax(x, i))
CASE(marks_the_unseen, 8, 128, x[9] == 3, if (!x[i % 10]) x[i % 10] = 3)
CASE(volatile_update_is_lost, 8, 1, true, volatile int* count = x; *count = *count + 1)

CASE(update_is_lost, 300, 64, false, if (t == 0) x[3] += 1)
CASE(update_by_zero_is_lost, 4, 64, false, x[t] += out[t])
CASE(slot_from_a_plain_counter, 300, 64, false, if (t == 0) out[x[0]++] = b)
CASE(reads_the_next_block, 4, 64, false, out[i] = x[i + 64]; x[i] = 1)
CASE(reads_the_last_block, 4, 64, false, x[i + 64] = 1; out[i] = x[i])
CASE(one_byte_too_many, 2, 1, false, char* bytes = reinterpret_cast<char*>(x);
     if (b) out[0] = bytes[n]; else x[n / 4] = 1)
CASE(no_barrier_between_waves, 1, 128, false, x[t] = t; kept(0); out[t] = x[t % 64] + n)
CASE(cleared_while_added_to, 4, 64, false, if (i == 0) x[0] = 0; atomicAdd(x, 1))
CASE(total_is_read_too_soon, 4, 64, false, atomicAdd(x, 1); __syncthreads(); out[i] = x[0])
CASE(last_block_does_not_release, 8, 128, false, if (t == 0) x[b] = b + 1;
     if (t == 0) s[0] = atomicAdd(flags, 1); __syncthreads(); __threadfence();
     if (s[0] == 7) out[t] = x[t])
CASE(lock_does_not_release, 4, 64, false, count_under_lock<false>(out, flags))
CASE(input_is_written_at_last, 600, 64, false, out[i] = x[i]; if (b == 599) x[400 * 64] = 1)
CASE(races_and_prints, 4, 64, false, if (t == 0) x[0] += 1; if (i == 0) printf("once\n"))
CASE(races_and_allocates, 4, 64, false, if (t) return; int* own = new int; *own = 1; kept(0);
     x[0] += *own; delete own)

template <bool waits_for_readers>
__global__ void rotate(int* x) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const int i = grid.thread_rank();
  for (int round = 0; round < 3; ++round) {
    grid.sync();
    const int next = x[(i + 128) % grid.size()];
    if (waits_for_readers || round != 1) grid.sync();
    x[i] = next + 1;
  }
}

void launch_grid(void (*kernel)(int*)) {
  int* x = zeroed(kWords);
  void* arguments[] = {&x};
  if (hipLaunchCooperativeKernel(kernel, 2, 128, arguments, 0, nullptr) != hipSuccess) return;
  EXPECT(on_host(x, 256) == Ints(256, 3));
}

SCENARIO(grid_barriers) { launch_grid(rotate<true>); }
SCENARIO(grid_barrier_is_missing) { launch_grid(rotate<false>); }

__global__ void replace_and_share(int* unwritten, int* copy, int* flag) {
  copy[blockIdx.x] = unwritten[blockIdx.x];
  unwritten[blockIdx.x] = 1;
  *flag = 1;
}

__global__ void use_as_index(const int* index, int* out) { out[*index & 1] = 1; }

SCENARIO(copies_unwritten_memory_and_then_shares) {
  int* copy = zeroed(2);
  replace_and_share<<<2, 1>>>(on_device(2), copy, zeroed(1));
  use_as_index<<<1, 1>>>(copy, zeroed(2));
  (void)hipGetLastError();
}
