// Spreading one value over each segment of a row, and its gradient: the sum of each segment.
#include "device/collectives.h"
#include "device/floats.h"
#include "device/segments.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWidestStore = 16;
constexpr int64_t kBlocksToFillDevice = 2048;

template <typename T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  T values[Width];
};

template <int Width>
__device__ void find_owners(Segments segments, int64_t first_column, int (&owners)[Width]) {
  owners[0] = segment_holding(segments, first_column);
#pragma unroll
  for (int i = 1; i < Width; ++i) {
    const int previous = owners[i - 1];
    const bool same = previous == segments.count || segments.ends[previous] > first_column + i;
    owners[i] = same ? previous : segment_holding(segments, first_column + i);
  }
}

template <typename T, int Width>
__device__ void copy_from_owners(const T* x, const int (&owners)[Width], int64_t count, T* out) {
  // Once a column is past the last segment, so are all that follow it.
  if (owners[Width - 1] < count) {
    Pack<T, Width> pack;
#pragma unroll
    for (int i = 0; i < Width; ++i) pack.values[i] = x[owners[i]];
    *reinterpret_cast<Pack<T, Width>*>(out) = pack;
    return;
  }
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    if (owners[i] < count) out[i] = x[owners[i]];
  }
}

// A thread owns `Width` neighbouring columns, so the work is even however long the segments are.
template <typename T, int Width>
__global__ void __launch_bounds__(kThreads) replicate_columns(Replicate problem) {
  const int64_t count = problem.segments.count;
  const int64_t first = int64_t{blockIdx.x * kThreads + threadIdx.x} * Width;
  const int64_t stride = int64_t{gridDim.x} * kThreads * Width;
  for (int64_t column = first; column < problem.columns; column += stride) {
    int owners[Width];
    find_owners(problem.segments, column, owners);
    for (int64_t row = blockIdx.y; row < problem.rows; row += gridDim.y) {
      copy_from_owners(static_cast<const T*>(problem.x) + row * count, owners, count,
                       static_cast<T*>(problem.out) + row * problem.columns + column);
    }
  }
}

template <typename T, int Width>
void replicate(const Replicate& problem, Queue& queue) {
  const int64_t blocks_per_row = ceil_div(problem.columns, kThreads * Width);
  const int64_t rows_at_once = smaller(problem.rows, ceil_div(kBlocksToFillDevice, blocks_per_row));
  launch(replicate_columns<T, Width>, capped_grid(blocks_per_row, rows_at_once), kThreads, queue,
         problem);
}

bool rows_are_aligned(const Replicate& problem) {
  return reinterpret_cast<uintptr_t>(problem.out) % kWidestStore == 0 &&
         problem.columns * problem.element_bytes % kWidestStore == 0;
}

// One block per sum and no atomics, so the result is the same on every run.
template <typename Float>
__global__ void __launch_bounds__(kThreads) sum_segments(SegmentSum problem) {
  using Stored = typename Float::Stored;
  const int64_t count = problem.segments.count;
  for (int64_t segment = blockIdx.x; segment < count; segment += gridDim.x) {
    const Range range = segment_range(problem.segments, segment, problem.columns);
    for (int64_t row = blockIdx.y; row < problem.rows; row += gridDim.y) {
      const Stored* x = static_cast<const Stored*>(problem.x) + row * problem.columns;
      typename Float::Wide sum = 0;
#pragma unroll 8
      for (int64_t column = range.begin + threadIdx.x; column < range.end; column += kThreads) {
        sum += Float::widen(x[column]);
      }
      sum = block_sum<kThreads>(sum);
      if (threadIdx.x == 0) {
        static_cast<Stored*>(problem.out)[row * count + segment] = Float::narrow(sum);
      }
    }
  }
}

}  // namespace

void run(const Replicate& problem, Queue& queue) {
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    if (rows_are_aligned(problem)) {
      replicate<T, kWidestStore / sizeof(T)>(problem, queue);
    } else {
      replicate<T, 1>(problem, queue);
    }
  });
}

void run(const SegmentSum& problem, Queue& queue) {
  const dim3 grid = capped_grid(problem.segments.count, problem.rows);
  switch (problem.type) {
    case FloatType::float16:
      return launch(sum_segments<Float16>, grid, kThreads, queue, problem);
    case FloatType::bfloat16:
      return launch(sum_segments<BFloat16>, grid, kThreads, queue, problem);
    case FloatType::float32:
      return launch(sum_segments<NativeFloat<float>>, grid, kThreads, queue, problem);
    case FloatType::float64:
      return launch(sum_segments<NativeFloat<double>>, grid, kThreads, queue, problem);
  }
}

}  // namespace megablocks::gpu
