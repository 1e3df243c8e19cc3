// Chooses how a grouped GEMM runs. Only the class Blas differs between the vendors.
#include <algorithm>
#include <map>
#include <mutex>

#include "device/packs.h"
#include "grouped_gemm/padding.h"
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
// A batch runs as fast as the plain kernels, until one product alone fills the GPU many times.
constexpr double kBatchedBelowFlops = 2e10;
constexpr int kSliceTokens = 128;  // quicker on an H200 than 64, 192 or 256
constexpr size_t kFewestGroupsToCombine = 4;
// Padding costs a copy and a launch for each length, which takes many groups to repay.
constexpr size_t kFewestGroupsToPad = 16;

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

double mean_tokens(const std::vector<Product>& products) {
  double tokens = 0;
  for (const Product& product : products) tokens += product.n;
  return tokens / products.size();
}

// A grouped kernel is picked without a look at each group's pointers, and assumes aligned rows.
bool rows_are_aligned(const GroupedGemm& problem) {
  const size_t k_bytes = problem.k * size_of(problem.type);
  const size_t n_bytes = problem.n * size_of(problem.type);
  return rows_are_whole_packs(problem.a, k_bytes) && rows_are_whole_packs(problem.b, n_bytes) &&
         rows_are_whole_packs(problem.c, n_bytes);
}

bool have_one_shape(const std::vector<Product>& products) {
  return std::all_of(products.begin(), products.end(), [&](const Product& product) {
    return product.n == products[0].n && product.k == products[0].k;
  });
}

// Multiplies those products that suit one batched call, and leaves the others in `products`.
template <typename Library>
void multiply_in_a_batch(Library& blas, const Layout& layout, std::vector<Product>& products,
                         bool can_upload, Queue& queue) {
  if (have_one_shape(products) && (can_upload || even_steps(products, size_of(layout.type)))) {
    blas.multiply_batch(layout, products, queue);
    products.clear();
    return;
  }
  if constexpr (Library::kTakesAddressLists) {
    if (can_upload && layout.transpose_right && products.size() >= kFewestGroupsToPad &&
        mean_flops(products) < kGroupedBelowFlops) {
      padding::multiply(blas, layout, products, queue);
      products.clear();
    }
    // Slices overlap, which is harmless only if no sum is ever held in the output. With 16-bit
    // outputs and float32 sums, none can be.
    const bool can_slice = can_upload && !layout.transpose_right && size_of(layout.type) == 2;
    if (can_slice && mean_tokens(products) >= kSliceTokens) {
      blas.multiply_batch(layout, take_slices(products, layout, kSliceTokens), queue);
    }
  }
}

// Returns false, having computed nothing, when the library has no grouped call for these products.
template <typename Library>
bool multiply_in_a_group(Library& blas, const Layout& layout, const std::vector<Product>& products,
                         Queue& queue) {
  if constexpr (Library::kTakesAddressLists) return blas.multiply_grouped(layout, products, queue);
  return false;
}

}  // namespace

void run(const GroupedGemm& problem, Queue& queue) {
  if (problem.mode == GemmMode::trans_a) zero_empty_groups(problem, queue);
  std::vector<Product> products = products_of(problem);
  if (products.empty()) return;

  const Layout layout = layout_of(problem);
  const Stream stream = stream_of(queue);
  const Workspace workspace{queue.scratch(Blas::kWorkspaceBytes), Blas::kWorkspaceBytes};
  DeviceState& state = current_device_state();
  const std::lock_guard<std::mutex> lock(state.in_use);
  state.blas.use(stream, workspace);

  const auto suit_one_call = [&](double below_flops) {
    return products.size() >= kFewestGroupsToCombine && mean_flops(products) < below_flops &&
           rows_are_aligned(problem);
  };
  // A captured graph cannot hold the upload of a call's arguments.
  const bool can_upload = Blas::kTakesAddressLists && !is_capturing(stream);
  if (suit_one_call(kBatchedBelowFlops)) {
    multiply_in_a_batch(state.blas, layout, products, can_upload, queue);
  }
  if (can_upload && suit_one_call(kGroupedBelowFlops) &&
      multiply_in_a_group(state.blas, layout, products, queue)) {
    return;
  }
  for (const Product& product : products) state.blas.multiply(layout, product);
}

}  // namespace megablocks::gpu
