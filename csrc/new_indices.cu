// Column indices of the block-sparse expert matrix. Each thread looks up the owner of one output,
// so the work is even however tokens are routed.
#include "device/segments.h"

namespace megablocks::gpu {
namespace {

constexpr int kThreads = 256;

__global__ void __launch_bounds__(kThreads) write_indices(Indices problem) {
  const int64_t size = problem.rows * problem.columns;
  const int64_t stride = int64_t{gridDim.x} * kThreads;
  for (int64_t index = blockIdx.x * kThreads + threadIdx.x; index < size; index += stride) {
    const int64_t row = index / problem.columns;
    const int64_t column = index - row * problem.columns;
    // Offsets round down to whole blocks, so a block row goes to the owner of its last token.
    const int expert = segment_holding(problem.experts, (row + 1) * problem.block_size - 1);
    if (expert < problem.experts.count) {
      problem.out[index] = static_cast<int16_t>(expert * problem.columns + column);
    }
  }
}

}  // namespace

void run(const Indices& problem, Queue& queue) {
  const dim3 grid = capped_grid(ceil_div(problem.rows * problem.columns, kThreads));
  launch(write_indices, grid, kThreads, queue, problem);
}

}  // namespace megablocks::gpu
