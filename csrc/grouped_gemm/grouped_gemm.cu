// Chooses how a grouped GEMM runs. Only the class Blas differs between the vendors.
#include <map>
#include <mutex>

#include "grouped_gemm/products.h"

#if defined(__HIPCC__)
#include "grouped_gemm/blas_amd.h"
#else
#include "grouped_gemm/blas_nvidia.h"
#endif

namespace megablocks::gpu {
namespace {

// One grouped launch beats a launch per group while the groups are small. Beyond this size the
// plain kernels, which are more than twice as fast, make up for their launches. Measured on an
// H200.
constexpr double kGroupedBelowFlops = 4e9;
constexpr size_t kFewestGroupsToCombine = 4;
constexpr size_t kGroupedAlignment = 16;

struct DeviceState {
  std::mutex in_use;
  Blas blas;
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
  const uintptr_t offsets = reinterpret_cast<uintptr_t>(problem.a) |
                            reinterpret_cast<uintptr_t>(problem.b) |
                            reinterpret_cast<uintptr_t>(problem.c) |
                            problem.k * size_of(problem.type) | problem.n * size_of(problem.type);
  return offsets % kGroupedAlignment == 0;
}

bool is_capturing(Stream stream) {
  GPU_API(StreamCaptureStatus) status;
  check(GPU_API(StreamIsCapturing)(stream, &status), "asking about graph capture");
  return status != GPU_API(StreamCaptureStatusNone);
}

// A captured graph cannot hold the upload of a grouped call's arguments.
bool suits_grouped_call(const GroupedGemm& problem, const std::vector<Product>& products,
                        Stream stream) {
  return products.size() >= kFewestGroupsToCombine && mean_flops(products) < kGroupedBelowFlops &&
         rows_are_aligned(problem) && !is_capturing(stream);
}

}  // namespace

void run(const GroupedGemm& problem, Queue& queue) {
  if (problem.mode == GemmMode::trans_a) zero_empty_groups(problem, queue);
  const std::vector<Product> products = products_of(problem);
  if (products.empty()) return;

  const Layout layout = layout_of(problem);
  const Stream stream = stream_of(queue);
  const Workspace workspace{queue.scratch(Blas::kWorkspaceBytes), Blas::kWorkspaceBytes};
  DeviceState& state = current_device_state();
  const std::lock_guard<std::mutex> lock(state.in_use);
  state.blas.use(stream, workspace);

  if (suits_grouped_call(problem, products, stream) &&
      state.blas.multiply_grouped(layout, products, queue)) {
    return;
  }
  for (const Product& product : products) state.blas.multiply(layout, product);
}

}  // namespace megablocks::gpu
