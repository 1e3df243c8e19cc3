// Atomics, locks and equal values in shared memory. The macros are those of in_global.h.

#define CLEARED \
  s[t] = 0;     \
  __syncthreads()

__device__ void raise_to(int* best, int value) {
  for (int seen = *best, last; seen < value; last = seen, seen = atomicCAS(best, last, value)) {
  }
}

CASE(swap_loop, 2, 256, out[0] == 255, CLEARED; raise_to(s, t); __syncthreads(); out[i] = s[0])
CASE(
    shared_lock_opened_by_a_store, 2, 256, out[0] == 4, CLEARED; if (t % 64 == 0) {
      while (LOAD(s, RELAXED, WORKGROUP) || atomicCAS(s, 0, 1)) {
      }
      __threadfence_block();
      s[1] += 1;
      STORE(s, 0, RELEASE, WORKGROUP);
    } __syncthreads();
    out[i] = s[1])
CASE(
    shared_lock_opened_by_a_swap, 2, 256, out[0] == 4, CLEARED; if (t % 64 == 0) {
      while (atomicCAS(s, 0, 1)) {
      }
      __threadfence_block();
      s[1] += 1;
      __threadfence_block();
      atomicCAS(s, 1, 0);
    } __syncthreads();
    out[i] = s[1])
CASE(last_wave, 2, 256, out[0] == 10, CLEARED; if (t % 64) return; s[1 + t / 64] = 1 + t / 64;
     __threadfence_block(); if (atomicAdd(s, 1) < 3) return; __threadfence_block();
     out[b] = s[1] + s[2] + s[3] + s[4])
CASE(early_read_is_dropped, 1, 128, out[64] == 0, CLEARED; const int v = kept(s[t | 64]); s[t] = 1;
     if (t >= 64) out[t] = v)
CASE(
    waits_for_a_shared_flag, 2, 128, out[0] == 100, CLEARED; if (t >= 64) {
      s[t] = n;
      STORE(s, 1, RELEASE, WORKGROUP);
    } else {
      while (!LOAD(s, ACQUIRE, WORKGROUP)) {
      }
      out[i] = s[t + 64];
    })
CASE(shared_flag_is_set_at_once, 2, 128, out[64] == 100, CLEARED; if (t < 64) s[t + 64] = n;
     if (t == 0) STORE(s + n % 3, 1, RELEASE, WORKGROUP); if (t < 64) return;
     while (!LOAD(s + n % 3, ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1); out[i] = s[t])

CASE(any_wave_wins, 2, 256, out[0] == 3, s[0] = t / 64; __syncthreads(); out[i] = s[0])
CASE(peek_at_a_shared_maximum, 2, 256, out[0] == 255, CLEARED;
     if (t > *static_cast<volatile int*>(s)) atomicMax(s, t); __syncthreads(); out[i] = s[0])

CASE(same_value_then_a_read, 1, 128, false, CLEARED; if (t < 64) s[t] = x[t]; kept(0);
     out[t] = s[t % 64])
CASE(read_then_the_same_value, 1, 128, false, CLEARED; out[t] = s[t | 64]; kept(0);
     if (t >= 64) s[t] = x[t])
CASE(no_barrier_after_a_swap_loop, 1, 256, false, CLEARED; raise_to(s, t); kept(0);
     if (t == 0) out[0] = s[0])
CASE(first_wave_has_the_maximum, 1, 256, false, CLEARED; atomicMax(s, 256 - t); kept(0);
     if (t == 0) out[0] = s[0])
CASE(swap_loop_is_no_barrier, 1, 128, false, CLEARED; if (t == 0) s[1] = n; kept(0);
     if (t % 64 == 0) raise_to(s, t + 1); kept(0); out[t] = s[1])
CASE(
    shared_flag_is_set_too_soon, 1, 128, false, CLEARED; if (t >= 64) {
      STORE(s, 1, RELEASE, WORKGROUP);
      kept(0);
      s[t] = n;
    } else {
      while (!LOAD(s, ACQUIRE, WORKGROUP)) {
      }
      out[i] = s[t + 64];
    })
CASE(one_slot_for_all_waves, 1, 128, false, s[0] = t / 64; kept(0); out[t] = s[0])

// Each lane is apart from the next, and only one pair of lanes meets.
CASE(scattered_read_then_a_write, 1, 128, false, CLEARED; out[t] = s[t == 5 ? 1 : 126 - t % 64 * 2];
     kept(0); if (t >= 64) s[255 - 2 * t] = n)
CASE(scattered_write_then_a_read, 1, 128, false, CLEARED; if (t < 60) s[127 - 2 * t] = n; kept(0);
     if (t >= 70) out[t] = s[t == 99 ? 9 : 254 - 2 * t])
CASE(last_word_of_a_scattered_write, 1, 128, false, CLEARED; if (t < 64) out[t] = s[3]; kept(0);
     if (t >= 64) reinterpret_cast<int4*>(s)[127 - t] = make_int4(n, t, n, t))
CASE(first_of_many_reads, 1, 128, false, CLEARED; int sum = t < 64 ? s[1] : 0;
     for (int turn = 0; turn < 10 * n; ++turn) sum += kept(s[2]); out[t] = sum; kept(0);
     if (t == 64) s[1] = n)
