// Matrix products through hipBLASLt. blas_nvidia.h offers the same class.
//
// Only the C interface is used. The library that loads is the one in torch's wheel, and the classes
// of the C++ interface change from one release to the next.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include <map>
#include <utility>

#include "grouped_gemm/descriptors_amd.h"

namespace megablocks::gpu {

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
    multiply_described(layout, product, describe_matrices(layout, product));
  }

  // The products must lie at even distances.
  void multiply_batch(const Layout& layout, const Batch& batch, Queue&) {
    const Steps steps = even_steps(batch, size_of(layout.type)).value();
    const Matrices matrices = describe_matrices(layout, batch.front());
    const auto count = static_cast<int32_t>(batch.size());
    describe_batch(matrices.left.get(), count, steps.left);
    describe_batch(matrices.right.get(), count, steps.right);
    describe_batch(matrices.out.get(), count, steps.out);
    multiply_described(layout, batch.front(), matrices);
  }

 private:
  static hipblasLtHandle_t create_handle() {
    hipblasLtHandle_t handle;
    check_blas(hipblasLtCreate(&handle), "creating a handle");
    // Its flags are zeroed on the null stream, for which torch's other streams do not wait.
    check(hipStreamSynchronize(nullptr), "preparing a handle");
    return handle;
  }

  void multiply_described(const Layout& layout, const Product& first, const Matrices& matrices) {
    const float one = 1;
    const float zero = 0;
    const auto operation = describe_operation(layout);
    const hipblasLtMatmulAlgo_t algorithm = best_algorithm(operation.get(), matrices);
    check_blas(hipblasLtMatmul(handle_, operation.get(), &one, first.left, matrices.left.get(),
                               first.right, matrices.right.get(), &zero, first.out,
                               matrices.out.get(), first.out, matrices.out.get(), &algorithm,
                               workspace_.data, workspace_.bytes, stream_),
               "a matrix product");
  }

  hipblasLtMatmulAlgo_t best_algorithm(hipblasLtMatmulDesc_t operation, const Matrices& matrices) {
    const auto preference = describe_workspace(workspace_.bytes);
    hipblasLtMatmulHeuristicResult_t best{};
    int found = 0;
    check_blas(hipblasLtMatmulAlgoGetHeuristic(
                   handle_, operation, matrices.left.get(), matrices.right.get(),
                   matrices.out.get(), matrices.out.get(), preference.get(), 1, &best, &found),
               "choosing a kernel");
    // The search reports success even when it finds nothing.
    if (found == 0) {
      throw std::runtime_error("gmm: this hipBLASLt has no kernel for this GPU, dtype and shape");
    }
    return best.algo;
  }

  std::map<Stream, hipblasLtHandle_t> handles_;
  hipblasLtHandle_t spare_ = nullptr;
  hipblasLtHandle_t handle_ = nullptr;
  Stream stream_ = nullptr;
  Workspace workspace_{};
};

}  // namespace megablocks::gpu
