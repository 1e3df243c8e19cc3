// Uses of shared memory on either side of the line between correct and faulty.
#include "../scenarios.h"

// `slots` starts unwritten. The body is given the thread `t` of 128, and one slot of `out` each.
// The host then reads the first `count` of those.
#define USE_AND_READ(name, count, ...)             \
  __global__ void name##_kernel(int* out, int n) { \
    extern __shared__ int slots[];                 \
    const int t = threadIdx.x;                     \
    __VA_ARGS__;                                   \
  }                                                \
  SCENARIO(name) {                                 \
    int* out = on_device(128);                     \
    name##_kernel<<<2, 128, 1024>>>(out, 40);      \
    if (count) on_host(out, count);                \
  }
#define USE(name, ...) USE_AND_READ(name, 0, __VA_ARGS__)

#define VOLATILE(index) static_cast<volatile int*>(slots)[index]

USE(lock_step, VOLATILE(t) = t; out[t] = VOLATILE(t ^ 32))
USE(one_same_value, VOLATILE(0) = n; out[t] = VOLATILE(0))
USE(neighbouring_bytes, reinterpret_cast<char*>(slots)[t % 64 * 2 + t / 64] = t; __syncthreads();
    out[t] = slots[t % 32])
USE(ended_wave, slots[t] = t; if (t >= 64) return; __syncthreads(); out[t] = slots[t + 64])
USE(
    under_a_lock, if (t < 2) slots[t] = 0; __syncthreads(); if (t % 64) return;
    while (atomicCAS(slots, 0, 1)) {} VOLATILE(1) = VOLATILE(1) + 1; atomicExch(slots, 0))
USE(unwritten_is_selected_away, if (t < n) slots[t] = t; __syncthreads();
    const int x = VOLATILE(t) * 3; out[t] = t < n ? x : 0)
USE(unwritten_is_masked_off, if (t < n) slots[t] = t; __syncthreads();
    const bool is_big = VOLATILE(t) > 5; if (is_big & (t < n)) out[t] = 1)
USE(unwritten_stays_in_other_lanes, if (t < 16) slots[t] = t; __syncthreads(); int x = slots[t];
    for (int step = 8; step; step /= 2) x += __shfl_down(x, step); if (t == 0) out[0] = x)
USE(padding_is_copied, reinterpret_cast<char*>(slots + t)[0] = t; __syncthreads();
    out[t] = slots[127 - t])
USE_AND_READ(edge_is_copied_and_dropped, 40, if (t < n) slots[t] = t; __syncthreads();
             out[t] = VOLATILE(t))

// The compiler makes such reads by itself, where it finds a guard needless.
USE(stray_read_is_not_used, slots[t] = slots[t + 128] = t; __syncthreads();
    const int x = VOLATILE(4 * t); out[t] = t < n ? x : 0)
USE(racing_read_is_not_used, VOLATILE(t) = t; const int x = VOLATILE(t % 64);
    out[t] = t < n ? x : 0)

USE(stray_read_is_used, slots[t + 128] = t; __syncthreads(); out[t] = slots[t + 129] | t)
USE(read_after_write, VOLATILE(t) = t; out[t] = VOLATILE(t % 64) | t)
USE(read_before_write, slots[t] = t; out[t] = VOLATILE(127 - t))
USE(write_after_read, slots[t] = t; __syncthreads(); out[t] = VOLATILE(t % 64 + 64);
    VOLATILE(t) = -t)
USE(two_values, VOLATILE(0) = t / 64)
USE(update_before_clearing, if (t == 64) VOLATILE(0) = 0; atomicAdd(slots, 1))
USE(read_during_updates, if (t == 0) slots[0] = 0; __syncthreads(); atomicAdd(slots, 1);
    out[t] = VOLATILE(0))
USE(unwritten_is_stored, out[t] = int(slots[t] * 0.5f) + 1)
USE(unwritten_is_an_address, out[slots[t] & 63] = 1)
USE(unwritten_is_a_branch, if (slots[t] > 0) out[t] = 1)
USE(unwritten_is_a_uniform_branch, if (slots[n] > 0) out[t] = 1)
USE_AND_READ(unwritten_is_shuffled_in, 1, if (t < 63) slots[t] = t; __syncthreads();
             const int x = __shfl_xor(slots[t], 63); if (t == 0) out[0] = x)
USE_AND_READ(unwritten_is_copied_on, 128, slots[t + 128] = slots[t]; __syncthreads();
             out[t] = slots[255 - t])
USE(unwritten_is_added_to, atomicAdd(slots, 1); __syncthreads(); out[t] = slots[0])
USE(only_the_last_byte_is_unwritten,
    for (int at = t; at < 1023; at += 128) reinterpret_cast<char*>(slots)[at] = 0;
    __syncthreads(); out[unsigned(slots[255]) >> 26] = 1)
USE(unwritten_enters_written_memory, slots[t] = slots[t + 128] = 0; __syncthreads();
    if (t == 0) slots[7] = out[100]; __syncthreads(); __syncthreads(); out[slots[t] & 63] = 1)
