// Cumulative sums of all rows in one launch, which reads each value once.
// A block scans a row tile by tile. A few long rows are shared out instead, a tile to a block.
#include <type_traits>

#include "device/collectives.h"
#include "device/mailbox.h"
#include "device/packs.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMostTilesInTurn = 4;
constexpr int64_t kBlocksToFillDevice = 512;

// For each thread, which holds them in 32 registers.
template <typename T>
constexpr int kItems = sizeof(T) == 8 ? 16 : 32;

template <typename T>
constexpr int kTile = kThreads * kItems<T>;

// Unsigned, so that overflow wraps, and wide enough to pass between lanes.
template <typename T>
using Sum = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Leaves the running sums of a warp's packs in them, and returns the last.
template <typename T, int Width, int Count>
__device__ Sum<T> scan_in_warp(Pack<T, Width> (&packs)[Count], bool inclusive) {
  Sum<T> warp_total = 0;
#pragma unroll
  for (auto& pack : packs) {
    Sum<T> own = 0;
#pragma unroll
    for (const T value : pack.values) own += value;
    const Sum<T> with_own = warp_total + warp_inclusive_sum(own);
    warp_total = read_lane(with_own, kWarpLanes - 1);
    Sum<T> running = with_own - own;
#pragma unroll
    for (T& value : pack.values) {
      const Sum<T> before = running;
      running += value;
      value = static_cast<T>(inclusive ? running : before);
    }
  }
  return warp_total;
}

// `carry_for` is given the tile's total, and returns the sum of the row's earlier tiles.
template <typename T, int Width, typename CarryFor>
__device__ __forceinline__ void scan_tile(const Cumsum& problem, int64_t row, int64_t tile,
                                          CarryFor carry_for) {
  constexpr int kPacks = kItems<T> / Width;
  const int64_t offset = row * problem.columns + tile * kTile<T>;
  const auto* x = static_cast<const Pack<T, Width>*>(problem.x) + offset / Width;
  auto* out = static_cast<Pack<T, Width>*>(problem.out) + offset / Width;
  const int size = static_cast<int>(smaller(problem.columns - tile * kTile<T>, kTile<T>)) / Width;
  Pack<T, Width> packs[kPacks];
  // Slots past the end take the last pack again. They add only to sums that nobody needs.
#pragma unroll
  for (int i = 0; i < kPacks; ++i) packs[i] = x[min(tile_slot<kPacks>(i), size - 1)];
  const auto totals = add_warp_totals<kThreads>(scan_in_warp(packs, problem.inclusive));
  const Sum<T> carry = carry_for(totals.all_warps) + totals.earlier_warps;
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
#pragma unroll
    for (T& value : packs[i].values) value = static_cast<T>(carry + value);
    if (tile_slot<kPacks>(i) < size) out[tile_slot<kPacks>(i)] = packs[i];
  }
}

template <typename T, int Width>
__global__ void __launch_bounds__(kThreads) scan_rows(Cumsum problem, int64_t tiles_per_row) {
  for (int64_t row = blockIdx.x; row < problem.rows; row += gridDim.x) {
    Sum<T> so_far = 0;
    for (int64_t tile = 0; tile < tiles_per_row; ++tile) {
      scan_tile<T, Width>(problem, row, tile,
                          [&](Sum<T> total) { return (so_far += total) - total; });
    }
  }
}

// What the blocks of a shared row tell each other. Both arrays are [rows, tiles per row].
template <typename T>
struct Board {
  unsigned long long* tiles_taken;
  Mailbox<Sum<T>>* totals;
  Mailbox<Sum<T>>* running_totals;
  int window;  // how many tiles a block looks back; at most kThreads
};

// Tiles are handed out in order, so every earlier one belongs to a block that is running or done.
__device__ int64_t take_tile(unsigned long long* tiles_taken) {
  __shared__ int64_t taken;
  if (threadIdx.x == 0) taken = static_cast<int64_t>(atomicAdd(tiles_taken, 1ull));
  __syncthreads();
  return taken;
}

// Each thread fetches the total of one earlier tile, and the last the sum of all before those.
template <typename T>
__device__ Sum<T> exchange_totals(Board<T> board, int64_t index, int64_t earlier_tiles,
                                  Sum<T> total) {
  if (threadIdx.x == 0) board.totals[index].post(total);
  const int distance = threadIdx.x + 1;
  const auto* mailboxes = distance < board.window ? board.totals : board.running_totals;
  const bool fetches = distance <= smaller(earlier_tiles, board.window);
  const Sum<T> carry = block_sum<kThreads>(fetches ? mailboxes[index - distance].wait() : 0);
  if (threadIdx.x == 0) board.running_totals[index].post(carry + total);
  return carry;
}

// Keeps the memory busy while blocks wait for each other. gfx9 has no such instruction.
template <typename T>
__device__ void prefetch_a_later_tile([[maybe_unused]] const Cumsum& problem,
                                      [[maybe_unused]] int64_t offset) {
#if !defined(__HIPCC__)
  constexpr int kAhead = (2 << 20) / sizeof(T);
  const int64_t later = offset + kAhead + threadIdx.x * kItems<T>;
  if (later < problem.rows * problem.columns) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const T*>(problem.x) + later));
  }
#endif
}

template <typename T, int Width>
__global__ void __launch_bounds__(kThreads)
    scan_shared_rows(Cumsum problem, int64_t tiles_per_row, Board<T> board) {
  for (int64_t turn = blockIdx.x; turn < problem.rows * tiles_per_row; turn += gridDim.x) {
    const int64_t index = take_tile(board.tiles_taken);
    const int64_t row = index / tiles_per_row, tile = index % tiles_per_row;
    prefetch_a_later_tile<T>(problem, row * problem.columns + tile * kTile<T>);
    scan_tile<T, Width>(problem, row, tile,
                        [&](Sum<T> total) { return exchange_totals(board, index, tile, total); });
  }
}

template <typename T>
Board<T> empty_board(int64_t tiles, Queue& queue) {
  auto* mailboxes = scratch_array<Mailbox<Sum<T>>>(queue, 2 * tiles + 1);
  fill_with_zeros(mailboxes, (2 * tiles + 1) * sizeof(*mailboxes), queue);
  auto* counter = reinterpret_cast<unsigned long long*>(mailboxes + 2 * tiles);
  // A wide window shortens the chain of waits, but on an H200 its polling slows a long run.
  const int window = tiles <= 2 * kBlocksToFillDevice ? kThreads : kThreads / 2;
  return {counter, mailboxes, mailboxes + tiles, window};
}

template <typename T, int Width>
void cumsum(const Cumsum& problem, Queue& queue) {
  const int64_t tiles_per_row = ceil_div(problem.columns, kTile<T>);
  if (tiles_per_row <= kMostTilesInTurn || problem.rows >= kBlocksToFillDevice) {
    return launch(scan_rows<T, Width>, capped_grid(problem.rows), kThreads, queue, problem,
                  tiles_per_row);
  }
  const int64_t tiles = problem.rows * tiles_per_row;
  launch(scan_shared_rows<T, Width>, capped_grid(tiles), kThreads, queue, problem, tiles_per_row,
         empty_board<T>(tiles, queue));
}

}  // namespace

void run(const Cumsum& problem, Queue& queue) {
  with_integer_type(problem.element_bytes, [&](auto zero) {
    using T = decltype(zero);
    const size_t bytes = problem.columns * sizeof(T);
    if (rows_are_whole_packs(problem.x, bytes) && rows_are_whole_packs(problem.out, bytes)) {
      cumsum<T, kFullWidth<T>>(problem, queue);
    } else {
      cumsum<T, 1>(problem, queue);
    }
  });
}

}  // namespace megablocks::gpu
