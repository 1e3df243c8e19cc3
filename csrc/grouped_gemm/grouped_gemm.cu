// Chooses how a grouped GEMM runs. Only the class Blas differs between the vendors.
#include <map>
#include <mutex>

#include "grouped_gemm/products.h"
#include "grouped_gemm/side_streams.h"

#if defined(__HIPCC__)
#include "grouped_gemm/blas_amd.h"
#else
#include "grouped_gemm/blas_nvidia.h"
#endif

namespace megablocks::gpu {
namespace {

constexpr size_t kFewestGroupsToCombine = 8;
constexpr double kGroupedBelowFlops = 1e9;
constexpr double kOverlapBelowFlops = 5e10;
constexpr size_t kGroupedAlignment = 16;

struct DeviceState {
  std::mutex in_use;
  Blas blas;
  SideStreams side_streams;
};

DeviceState& current_device_state() {
  static std::mutex mutex;
  // Never freed: the runtime may be gone by the time static objects are destroyed.
  static auto& states = *new std::map<int, DeviceState>;
  int device = 0;
  check(GPU_API(GetDevice)(&device), "finding the current device");
  const std::lock_guard<std::mutex> lock(mutex);
  return states[device];
}

void zero_empty_groups(const GroupedGemm& problem, const Queue& queue) {
  const size_t matrix_bytes = size_of(problem.type) * problem.k * problem.n;
  for (int64_t group = 0; group < problem.groups; ++group) {
    const int64_t first = group;
    while (group < problem.groups && problem.group_sizes[group] == 0) ++group;
    if (group > first) {
      fill_with_zeros(static_cast<char*>(problem.c) + first * matrix_bytes,
                      (group - first) * matrix_bytes, queue);
    }
  }
}

double mean_flops(const std::vector<Product>& products) {
  double flops = 0;
  for (const Product& product : products) flops += 2.0 * product.m * product.n * product.k;
  return flops / products.size();
}

// A grouped kernel is picked without a look at each group's pointers, and assumes aligned rows.
bool rows_are_aligned(const GroupedGemm& problem) {
  const uintptr_t offsets =
      reinterpret_cast<uintptr_t>(problem.a) | reinterpret_cast<uintptr_t>(problem.b) |
      reinterpret_cast<uintptr_t>(problem.c) | problem.k * size_of(problem.type) |
      problem.n * size_of(problem.type);
  return offsets % kGroupedAlignment == 0;
}

bool is_capturing(Stream stream) {
  GPU_API(StreamCaptureStatus) status;
  check(GPU_API(StreamIsCapturing)(stream, &status), "asking about graph capture");
  return status != GPU_API(StreamCaptureStatusNone);
}

Workspace new_workspace(Queue& queue) {
  return {queue.scratch(Blas::kWorkspaceBytes), Blas::kWorkspaceBytes};
}

void multiply_in_turn(Blas& blas, const Layout& layout, const std::vector<Product>& products) {
  for (const Product& product : products) blas.multiply(layout, product);
}

void multiply_overlapped(DeviceState& state, const Layout& layout,
                         const std::vector<Product>& products, Stream main, Workspace workspace) {
  constexpr int kStreams = SideStreams::kCount + 1;
  const size_t share = workspace.bytes / kStreams;
  state.side_streams.fork_from(main);
  try {
    for (size_t i = 0; i < products.size(); ++i) {
      const int turn = i % kStreams;
      state.blas.use(turn == 0 ? main : state.side_streams[turn - 1],
                     {static_cast<char*>(workspace.data) + turn * share, share});
      state.blas.multiply(layout, products[i]);
    }
  } catch (...) {
    // The caller is about to free memory that the side streams may still be using.
    state.side_streams.join_into(main);
    throw;
  }
  state.side_streams.join_into(main);
}

}  // namespace

void run(const GroupedGemm& problem, Queue& queue) {
  if (problem.mode == GemmMode::trans_a) zero_empty_groups(problem, queue);
  const std::vector<Product> products = products_of(problem);
  if (products.empty()) return;

  const Layout layout = layout_of(problem);
  const Stream stream = stream_of(queue);
  const Workspace workspace = new_workspace(queue);
  DeviceState& state = current_device_state();
  const std::lock_guard<std::mutex> lock(state.in_use);
  state.blas.use(stream, workspace);

  // A captured graph can hold neither an upload from the stack nor streams that others share.
  if (products.size() >= kFewestGroupsToCombine && !is_capturing(stream)) {
    const double flops = mean_flops(products);
    const bool try_grouped = flops < kGroupedBelowFlops && rows_are_aligned(problem);
    if (try_grouped && state.blas.multiply_grouped(layout, products, queue)) return;
    if (flops < kOverlapBelowFlops) {
      return multiply_overlapped(state, layout, products, stream, workspace);
    }
  }
  multiply_in_turn(state.blas, layout, products);
}

}  // namespace megablocks::gpu
