// Matrix products through hipBLASLt. blas_nvidia.h offers the same class.
//
// Only the C interface is used. The library that loads is the one in torch's wheel, and the classes
// of the C++ interface change from one release to the next.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include <array>
#include <map>
#include <optional>
#include <utility>

#include "grouped_gemm/descriptors_amd.h"
#include "grouped_gemm/recent_results.h"

namespace megablocks::gpu {

// For one device, and one thread at a time.
class Blas {
 public:
  // Its C interface has no grouped call, and its batches lie at even distances.
  static constexpr bool kTakesAddressLists = false;
  static constexpr size_t kWorkspaceBytes = size_t{64} << 20;

  // Applies to the products that follow.
  void use(Stream stream, Workspace workspace) {
    // A handle holds device flags that its kernels count on, so streams must not share one.
    auto& handle = handles_[stream];
    // Creating one while a graph is captured ends the process, so one is made ahead for that.
    if (!handle) handle = std::exchange(spare_, nullptr);
    if (!(handle && spare_) && !is_capturing(stream)) {
      if (!handle) handle = create_handle();
      spare_ = create_handle();
    }
    if (!handle) throw std::runtime_error("gmm: call it once before a graph is captured");
    handle_ = handle;
    stream_ = stream;
    workspace_ = workspace;
  }

  void multiply(const Layout& layout, const Product& product) {
    if (!try_multiply(layout, product, /*count=*/1, Steps{})) {
      throw std::runtime_error("gmm: this hipBLASLt has no kernel for this GPU, dtype and shape");
    }
  }

  // The products must lie at even distances.
  void multiply_batch(const Layout& layout, const Batch& batch, Queue&) {
    const Steps steps = even_steps(batch, size_of(layout.type)).value();
    if (try_multiply(layout, batch.front(), static_cast<int32_t>(batch.size()), steps)) return;
    for (const Product& product : batch) multiply(layout, product);
  }

 private:
  // Empty if the library has no kernel.
  using Algorithm = std::optional<hipblasLtMatmulAlgo_t>;
  // All that a search is told. The sizes are exact: a kernel may suit only some sizes, and
  // hipblasLtMatmul does not check that.
  using SearchKey = std::array<int64_t, 13>;
  // Group sizes change with every call, but a model draws them from a few thousand values, for
  // each of a few layers and modes. An entry takes under 200 bytes.
  static constexpr size_t kSearchesKept = 32768;

  static hipblasLtHandle_t create_handle() {
    hipblasLtHandle_t handle;
    check_blas(hipblasLtCreate(&handle), "creating a handle");
    // Its flags are zeroed on the null stream, for which torch's other streams do not wait.
    check(hipStreamSynchronize(nullptr), "preparing a handle");
    return handle;
  }

  SearchKey key_of(const Layout& layout, const Product& first, int32_t count,
                   const Steps& steps) const {
    return {first.m, first.n, first.k, count, steps.left, steps.right, steps.out,
            static_cast<int64_t>(layout.type), layout.transpose_left, layout.transpose_right,
            layout.left_stride, layout.right_stride, static_cast<int64_t>(workspace_.bytes)};
  }

  // Returns false, having computed nothing, when the library has no kernel for these products.
  bool try_multiply(const Layout& layout, const Product& first, int32_t count, const Steps& steps) {
    const auto operation = describe_operation(layout);
    const Matrices matrices = describe_matrices(layout, first);
    if (count > 1) {
      describe_batch(matrices.left.get(), count, steps.left);
      describe_batch(matrices.right.get(), count, steps.right);
      describe_batch(matrices.out.get(), count, steps.out);
    }
    const Algorithm algorithm = algorithms_.find_or_compute(
        key_of(layout, first, count, steps), [&] { return search(operation.get(), matrices); });
    if (!algorithm) return false;
    const float one = 1;
    const float zero = 0;
    check_blas(hipblasLtMatmul(handle_, operation.get(), &one, first.left, matrices.left.get(),
                               first.right, matrices.right.get(), &zero, first.out,
                               matrices.out.get(), first.out, matrices.out.get(), &*algorithm,
                               workspace_.data, workspace_.bytes, stream_),
               "a matrix product");
    return true;
  }

  // Where it has no tuned kernel, the library tries all others, which can take over half a second.
  Algorithm search(hipblasLtMatmulDesc_t operation, const Matrices& matrices) {
    const auto preference = describe_workspace(workspace_.bytes);
    hipblasLtMatmulHeuristicResult_t best{};
    int found = 0;
    check_blas(hipblasLtMatmulAlgoGetHeuristic(
                   handle_, operation, matrices.left.get(), matrices.right.get(),
                   matrices.out.get(), matrices.out.get(), preference.get(), 1, &best, &found),
               "choosing a kernel");
    // The search reports success even when it finds nothing.
    if (found == 0) return std::nullopt;
    return best.algo;
  }

  RecentResults<SearchKey, Algorithm, kSearchesKept> algorithms_;
  std::map<Stream, hipblasLtHandle_t> handles_;
  hipblasLtHandle_t spare_ = nullptr;
  hipblasLtHandle_t handle_ = nullptr;
  Stream stream_ = nullptr;
  Workspace workspace_{};
};

}  // namespace megablocks::gpu
