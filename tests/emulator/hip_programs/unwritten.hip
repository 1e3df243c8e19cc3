// Uses of unwritten memory and of inactive lanes, on either side of the line between sound and
// faulty.
#include <hip/hip_fp16.h>

#include <cstring>

#include "scenarios.h"

constexpr int kSlots = 512, kWritten = 40;

// The first `kWritten` of `in` hold small numbers, which are good as floats too.
int* half_written() {
  int* in = on_device(kSlots);
  Ints numbers(kWritten);
  for (int index = 0; index < kWritten; ++index) numbers[index] = index + 1;
  OK(hipMemcpy(in, numbers.data(), sizeof(int) * kWritten, hipMemcpyHostToDevice));
  return in;
}

// The host reads `count` slots of `out`, which starts unwritten, as `spare` and `tile` do.
#define CASE(name, count, ...)                                             \
  __global__ void name##_kernel(int* in, int* out, int* spare, int n) {    \
    extern __shared__ int tile[];                                          \
    const int t = threadIdx.x;                                             \
    const float* x = reinterpret_cast<float*>(in);                         \
    __VA_ARGS__;                                                           \
  }                                                                        \
  SCENARIO(name) {                                                         \
    int *in = half_written(), *out = on_device(kSlots);                    \
    name##_kernel<<<1, 128, 1024>>>(in, out, on_device(kSlots), kWritten); \
    if (hipDeviceSynchronize() == hipSuccess) on_host(out, count);         \
  }

// Keeps the compiler from moving a computation to the lanes that need it.
template <typename T>
__device__ T now(T value) {
  asm volatile("" : "+v"(value));
  return value;
}

__device__ void add_by_swaps(int* sum, int more) {
  int old = *sum, expected;
  do {
    expected = old;
    old = atomicCAS(sum, expected, expected + more);
  } while (old != expected);
}

struct Padded {
  double weight;
  short id;
};

CASE(copy_to_host, 128, out[t] = in[t])
CASE(padding_of_a_result, 40, out[t] = x[t] * 3 + 1)
CASE(result_that_nobody_reads, 0, out[t] = in[t + n] * 3)
CASE(integer_times_zero, 128, out[t] = in[t] * now(t < n ? 3 : 0))
CASE(masked_away, 128, out[t] = in[t] & now(t < n ? -1 : 0))
CASE(branch_on_the_edge, 40, const float w = now(x[t] > 2 ? sqrtf(x[t]) : x[t] / 3);
     if (t < n) out[t] = w)
CASE(library_on_the_edge, 40, const float v = x[t];
     const float w = now(sinf(v) + fmodf(v, 0.3f) + powf(v, v) + erff(v) + float(cos(double(v))));
     if (t < n) out[t] = w)
CASE(library_on_a_tile_edge, 128, if (t < n) tile[t] = in[t]; __syncthreads();
     const float w = now(tanf(__int_as_float(tile[t]))); out[t] = t < n ? w : t)
CASE(guard_after_the_test, 0, if (now(in[t]) < 0 && now(t) < n) out[t] = 1)
CASE(whole_wave_branches_and_drops_it, 128, int w = t; if (__any(in[t] > 7)) w = now(w * w);
     w = now(w); out[t] = t < 0 + now(0) ? w : t)
CASE(
    struct_with_padding, 256, Padded* slots = reinterpret_cast<Padded*>(tile); if (t < 64) {
      slots[t].weight = t;
      slots[t].id = t;
    } __syncthreads();
    if (t < 64) reinterpret_cast<int4*>(out)[t] = reinterpret_cast<int4*>(tile)[63 - t])
CASE(written_half_of_a_pack, 128, reinterpret_cast<short*>(spare)[2 * t + 1] = t; __syncthreads();
     const int pack = spare[127 - t]; const __half2 twice = __builtin_bit_cast(__half2, pack);
     out[t] = (pack >> 16) + (pack < 0) + __high2float(__hadd2(twice, twice)) +
              float(unsigned(pack) >> 24) + __builtin_amdgcn_perm(pack, 0, 0x0c0c0706))
CASE(bit_fields, 128, spare[t] = (spare[t] & ~0x38) | (t & 7) << 3; __syncthreads();
     out[t] = spare[127 - t] >> 3 & 7)
CASE(byte_by_compare_and_swap, 1, if (t == 0) * reinterpret_cast<char*>(spare) = 0; __syncthreads();
     const int old = __hip_atomic_fetch_add(reinterpret_cast<char*>(spare), 1, __ATOMIC_RELAXED,
                                            __HIP_MEMORY_SCOPE_AGENT);
     if (t == 0) out[0] = old)
CASE(exchange_writes, 128, atomicExch(spare + t, t); out[t] = atomicAdd(spare + t, 1))
CASE(padding_is_summed_apart, 1, if (t < 2) out[t] = 0; __syncthreads();
     atomicAdd(out + (now(t) >= n), in[t]))
CASE(padding_is_swapped_in, 40, out[t] = 0; add_by_swaps(out + t, in[t]); add_by_swaps(out + t, 1))
CASE(padding_beside_an_added_half, 0, out[t] = 0; const unsigned pack = in[t + n] << 16 | 0x3c00;
     unsafeAtomicAdd(reinterpret_cast<__half2*>(out + t), __builtin_bit_cast(__half2, pack));
     __syncthreads(); spare[t + (out[127 - t] & 1)] = 1)

CASE(result, 128, out[t] = in[t + n] * 3)
CASE(float_times_zero, 128, out[t] = __float_as_int(x[t + n] * now(0.f)))
CASE(maximum, 128, out[t] = __float_as_int(fmaxf(x[t + n], t)))
CASE(scalar_load, 128, out[t] = __builtin_nontemporal_load(in + n) + t)
CASE(result_beside_sound_ones, 128, out[t] = in[t] * 3)
CASE(address, 0, out[in[t] & 63] = 1)
CASE(branch_that_is_taken, 0, if (in[t] > 100) out[t] = 1)
CASE(branch_that_is_not_taken, 0, if (in[t] < 0) out[t] = 1)
CASE(branch_of_the_whole_wave, 0, if (__builtin_amdgcn_readfirstlane(in[n]) < 0) out[t] = 1)
CASE(choice_that_is_skipped, 1, int w = 0; if (in[t + n] < 0) w = now(in[t % 8]); out[t] = w)
CASE(choice_of_the_whole_wave, 1, int w = t;
     if (__builtin_amdgcn_readfirstlane(in[n]) < 0) w = now(w + 5); out[t] = now(w))
CASE(barrier, 0, if (__builtin_amdgcn_readfirstlane(in[n]) < 0) __syncthreads())
CASE(loop, 0, for (int turn = 0; turn < in[t]; ++turn) now(turn))
CASE(unwritten_half_of_a_pack, 1, reinterpret_cast<short*>(spare)[2 * t] = t; __syncthreads();
     const __half2 pack = reinterpret_cast<__half2*>(spare)[127 - t];
     out[t] = __high2float(__hadd2(pack, pack)))
CASE(sign_of_a_byte, 0, if (now(int(reinterpret_cast<signed char*>(spare)[t])) < 0) out[t] = 1)
CASE(through_private_memory, 1, int own[32];
     for (int i = 0; i < 32; ++i) own[(i + t) % 32] = in[i + n]; out[t] = own[now(t) % 32] + 1)
CASE(through_a_copy, 0, spare[t] = in[t]; __syncthreads(); out[spare[127 - t] & 63] = 1)
CASE(atomic_sum, 0, atomicAdd(spare, 1))
CASE(atomic_maximum, 0, atomicMax(spare, t))
CASE(atomic_maximum_of_floats, 0, atomicMax(reinterpret_cast<float*>(spare), float(t)))
CASE(sum_by_swaps, 0, add_by_swaps(spare + t, 1))
CASE(result_that_is_swapped_in, 128, out[t] = 0; add_by_swaps(out + t, in[t + n]);
     add_by_swaps(out + t, 1))
CASE(lock, 0, atomicCAS(spare, 0, 1))
CASE(atomic_bits, 0, atomicOr(spare + t / 32, 1 << t % 32))
CASE(device_malloc, 1, if (t == 0) out[0] = *static_cast<volatile int*>(malloc(4)) * 3)

CASE(
    inactive_lane_is_dropped, 0, if (t < n) {
      const int next = __shfl_down(in[t], 1);
      out[t] = t + 1 < n ? next : 0;
    })
CASE(
    reduction_with_a_guard, 0, if (t < n) {
      int sum = in[t];
      for (int step = 32; step; step /= 2) {
        const int other = __shfl_down(sum, step);
        if (t + step < n) sum += other;
      }
      if (t == 0) out[0] = sum;
    })
CASE(rows_with_a_bound, 0,
     if (t < n) out[t] = __builtin_amdgcn_update_dpp(7, t, 0x101, 15, 15, false) +
                         __builtin_amdgcn_update_dpp(0, t, 0x101, 15, 15, true))
CASE(
    sum_of_a_partial_wave, 0, if (t < n) {
      float sum = now(-0.f);
      for (int step = 32; step; step /= 2) sum += __shfl_down(sum, step);
      if (t == 0) out[0] = __float_as_int(sum);
    })
CASE(
    sum_of_squares_of_half_a_wave, 0, if (t < 32) {
      const float own = now(float(t + 2));
      float sum = fmaf(own, own, __shfl_xor(own * own, 32));
      for (int step = 16; step; step /= 2) sum += __shfl_xor(sum, step);
      out[t] = __float_as_int(sum);
    })
CASE(
    minimum_of_a_partial_wave, 0, if (t < n) {
      int least = in[t];
      for (int step = 32; step; step /= 2) least = min(least, __shfl_down(least, step));
      if (t == 0) out[0] = least;
    })
CASE(shuffle_from_an_inactive_lane, 0, if (t < n) out[t] = __shfl_down(in[t], 1))
CASE(swizzle_from_an_inactive_lane, 0, if (t % 2) out[t] = __builtin_amdgcn_ds_swizzle(t, 0x041f))
CASE(read_of_an_inactive_lane, 0, if (t < n) out[t] = __builtin_amdgcn_readlane(t, 50))

__global__ void triple(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x] * 3; }
__global__ void look_up(const int* in, int* out) { out[in[threadIdx.x] & 63] = 1; }

SCENARIO(written_by_calls) {
  int *in = on_device(64), *copy = on_device(64);
  OK(hipMemset(in, 0xfb, 64));
  OK(hipMemsetD16(in + 16, 0x7ffb, 96));
  OK(hipMemcpy2D(copy, 32, in, 32, 32, 8, hipMemcpyDeviceToDevice));
  look_up<<<1, 64>>>(copy, on_device(64));
}

SCENARIO(written_by_the_host) {
  int *managed, *pinned, *device = on_device(64), *copy = on_device(64);
  OK(hipMallocManaged(&managed, 256));
  OK(hipHostMalloc(&pinned, 256));
  for (int* each : {managed, pinned, device}) std::memset(each, 0x7f, 256);
  OK(hipMemcpy(copy, pinned, 256, hipMemcpyHostToDevice));
  for (int* each : {managed, pinned, device, copy}) look_up<<<1, 64>>>(each, on_device(64));
}

SCENARIO(after_a_fault) {
  int* out = on_device(64);
  triple<<<1, 64>>>(nullptr, out);
  look_up<<<1, 64>>>(out, on_device(64));
}

SCENARIO(through_hip_memcpy) {
  int* copy = on_device(100);
  OK(hipMemset(copy, 0, 400));
  OK(hipMemcpy(copy + 1, half_written(), 256, hipMemcpyDeviceToDevice));
  look_up<<<1, kWritten + 1>>>(copy, on_device(64));
  look_up<<<1, kWritten + 2>>>(copy, on_device(64));
}

SCENARIO(through_two_launches) {
  int* work = on_device(64);
  triple<<<1, 64>>>(half_written(), work);
  look_up<<<1, 64>>>(work, on_device(64));
}

SCENARIO(managed_memory) {
  int* managed;
  OK(hipMallocManaged(&managed, 256));
  look_up<<<1, 64>>>(managed, on_device(64));
}

SCENARIO(result_in_managed_memory) {
  int* managed;
  OK(hipMallocManaged(&managed, 256));
  triple<<<1, 64>>>(half_written(), managed);
}

// Neighbouring bytes belong to different blocks, and one byte is left out.
__global__ void scatter_bytes(char* bytes) {
  const int index = threadIdx.x * gridDim.x + blockIdx.x;
  if (index != 700'001) bytes[index] = 1;
}

__global__ void count_bytes(const char* bytes, int* counts) {
  atomicAdd(counts + (bytes[blockIdx.x * blockDim.x + threadIdx.x] & 1), 1);
}

SCENARIO(one_byte_of_many_blocks) {
  char* bytes = on_device<char>(1 << 20);
  int* counts = on_device(2);
  OK(hipMemset(counts, 0, 8));
  scatter_bytes<<<4096, 256>>>(bytes);
  count_bytes<<<4096, 256>>>(bytes, counts);
}

// The first block takes its time, so that on a second core the others would come before it.
__global__ void start_and_count(int* count) {
  for (int turn = 0; !blockIdx.x && turn < 100'000; ++turn) now(turn);
  if (!threadIdx.x) blockIdx.x ? atomicAdd(count, 1) : atomicExch(count, 0);
}

SCENARIO(count_that_one_block_starts) { start_and_count<<<64, 64>>>(on_device(1)); }

int main(int, char** words) { scenarios.at(words[1])(); }
