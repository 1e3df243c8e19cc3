// Spreading one value over each segment of a row, and its gradient: the sum of each segment.
#include "device/collectives.h"
#include "device/floats.h"
#include "device/packs.h"
#include "device/segments.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kBlocksToFillDevice = 2048;
// Up to here there are threads to spare, and one search each ends sooner than several.
constexpr int64_t kMostSingleStores = 1 << 17;

template <int Width>
__device__ void find_owners(Segments segments, int64_t first_column, int (&owners)[Width]) {
  const int count = static_cast<int>(segments.count);
  const int64_t last_column = first_column + Width - 1;
  owners[0] = segment_holding(segments, first_column);
  // Nearly always the last column belongs to the same segment or the next.
  const int nearby = static_cast<int>(smaller(owners[0] + int64_t{2}, count));
  int last = segment_holding(segments, last_column, owners[0], nearby);
  if (last == nearby) last = segment_holding(segments, last_column, nearby, count);
#pragma unroll
  for (int i = 1; i < Width; ++i) {
    owners[i] = segment_holding(segments, first_column + i, owners[i - 1], last);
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

// This thread's share of a sum: of the whole packs in the range, and of the values around them.
// `Width` values are loaded at a time, which has no bearing on the order in which they are added.
template <typename Float, int Width, typename Stored = typename Float::Stored>
__device__ typename Float::Wide sum_share(const Stored* row, Range range) {
  constexpr int kFull = kFullWidth<Stored>;
  constexpr int kPacksAtOnce = 4;
  const Stored* x = row + range.begin;
  const int size = static_cast<int>(larger(range.end - range.begin, 0));
  const int head = static_cast<int>(smaller(-range.begin & (kFull - 1), size));
  const int packs = (size - head) / kFull;
  typename Float::Wide sum = 0;
  const int thread = threadIdx.x;
  if (thread < size - packs * kFull) {
    sum = Float::widen(x[thread < head ? thread : packs * kFull + thread]);
  }
  const auto* middle = reinterpret_cast<const Pack<Stored, kFull, Width>*>(x + head);
#pragma unroll 1
  for (int first = thread; first < packs; first += kPacksAtOnce * kThreads) {
    // Without a branch between them, the loads are all under way at once.
#pragma unroll
    for (int i = 0; i < kPacksAtOnce; ++i) {
      const auto pack = middle[min(first + i * kThreads, packs - 1)];
      typename Float::Wide in_pack = 0;
#pragma unroll
      for (const Stored value : pack.values) in_pack += Float::widen(value);
      sum += first + i * kThreads < packs ? in_pack : 0;
    }
  }
  return sum;
}

// One block per sum and no atomics, so the result is the same on every run.
template <typename Float, int Width>
__global__ void __launch_bounds__(kThreads) sum_segments(SegmentSum problem) {
  using Stored = typename Float::Stored;
  const int64_t count = problem.segments.count;
  for (int64_t segment = blockIdx.x; segment < count; segment += gridDim.x) {
    const Range range = segment_range(problem.segments, segment, problem.columns);
    for (int64_t row = blockIdx.y; row < problem.rows; row += gridDim.y) {
      const Stored* x = static_cast<const Stored*>(problem.x) + row * problem.columns;
      const auto sum = block_sum<kThreads>(sum_share<Float, Width>(x, range));
      if (threadIdx.x == 0) {
        static_cast<Stored*>(problem.out)[row * count + segment] = Float::narrow(sum);
      }
    }
  }
}

template <typename Float, typename Stored = typename Float::Stored>
void sum(const SegmentSum& problem, Queue& queue) {
  const bool aligned = rows_are_whole_packs(problem.x, problem.columns * sizeof(Stored));
  launch(aligned ? sum_segments<Float, kFullWidth<Stored>> : sum_segments<Float, 1>,
         capped_grid(problem.segments.count, problem.rows), kThreads, queue, problem);
}

}  // namespace

void run(const Replicate& problem, Queue& queue) {
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    const bool is_large = problem.rows * problem.columns > kMostSingleStores;
    if (is_large && rows_are_whole_packs(problem.out, problem.columns * sizeof(T))) {
      replicate<T, kFullWidth<T>>(problem, queue);
    } else {
      replicate<T, 1>(problem, queue);
    }
  });
}

void run(const SegmentSum& problem, Queue& queue) {
  switch (problem.type) {
    case FloatType::float16:
      return sum<Float16>(problem, queue);
    case FloatType::bfloat16:
      return sum<BFloat16>(problem, queue);
    case FloatType::float32:
      return sum<NativeFloat<float>>(problem, queue);
    case FloatType::float64:
      return sum<NativeFloat<double>>(problem, queue);
  }
}

}  // namespace megablocks::gpu
