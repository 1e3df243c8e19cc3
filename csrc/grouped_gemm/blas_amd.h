// Matrix products through hipBLASLt. blas_nvidia.h offers the same class.
//
// Problems are given as descriptors throughout. That form is the same in ROCm 6.4 and 7, while the
// structs of the extension API changed between them.
#pragma once

#include <hipblaslt/hipblaslt.h>

#include <hipblaslt/hipblaslt-ext.hpp>
#include <map>
#include <tuple>
#include <utility>

#include "grouped_gemm/descriptors_amd.h"

#define HIPBLASLT_FROM_1_1 (HIPBLASLT_VERSION_MAJOR * 100 + HIPBLASLT_VERSION_MINOR >= 101)

namespace megablocks::gpu {

class Blas {
 public:
  // hipBLASLt takes no list of addresses; its grouped call serves for equal groups too.
  static constexpr bool kHasBatches = false;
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
    const auto operation = describe_operation(layout);
    const Matrices matrices = describe_matrices(layout, product);
    const hipblasLtMatmulAlgo_t algorithm = best_algorithm(operation.get(), matrices);
    check_blas(hipblasLtMatmul(handle_, operation.get(), &one_, product.left, matrices.left.get(),
                               product.right, matrices.right.get(), &zero_, product.out,
                               matrices.out.get(), product.out, matrices.out.get(), &algorithm,
                               workspace_.data, workspace_.bytes, stream_),
               "a matrix product");
  }

  // Returns false, having computed nothing, when the library has no grouped kernel for this.
  // Most builds of hipBLASLt have them for only a few targets and types.
  bool multiply_grouped(const Layout& layout, const std::vector<Product>& products, Queue& queue) {
    // In earlier releases, the groups of a kernel that splits its sums may share their flags.
    if (!HIPBLASLT_FROM_1_1) return false;
    hipblaslt_ext::GroupedGemm& gemm = grouped_gemm_for(layout);
    const auto operation = describe_operation(layout);
    std::vector<Matrices> matrices;
    for (const Product& product : products) matrices.push_back(describe_matrices(layout, product));
    if (!set_problem(gemm, operation.get(), matrices, products) || !pick_kernel(gemm)) return false;

    // With the arguments in memory of ours, `gemm` can take another problem while this one runs.
    std::vector<hipblaslt_ext::UserArguments> arguments(products.size());
    check_blas(gemm.getDefaultValueForDeviceUserArguments(arguments.data()), "listing the groups");
    check_blas(gemm.run(upload(arguments, queue), stream_), "a grouped matrix product");
    return true;
  }

 private:
  static hipblasLtHandle_t create_handle() {
    hipblasLtHandle_t handle;
    check_blas(hipblasLtCreate(&handle), "creating a handle");
    // Its flags are zeroed on the null stream, for which torch's other streams do not wait.
    check(hipStreamSynchronize(nullptr), "preparing a handle");
    return handle;
  }

  // Kept, since destroying one frees pinned memory, which waits for the whole device.
  hipblaslt_ext::GroupedGemm& grouped_gemm_for(const Layout& layout) {
    const hipDataType type = data_type(layout.type);
    const auto left = transposition(layout.transpose_left);
    const auto right = transposition(layout.transpose_right);
    return grouped_
        .try_emplace({handle_, type, left, right}, handle_, left, right, type, type, type, type,
                     HIPBLAS_COMPUTE_32F)
        .first->second;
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

  bool set_problem(hipblaslt_ext::GroupedGemm& gemm, hipblasLtMatmulDesc_t operation,
                   const std::vector<Matrices>& matrices, const std::vector<Product>& products) {
    const size_t count = products.size();
    std::vector<hipblasLtMatmulDesc_t> operations(count, operation);
    std::vector<void*> ones(count, &one_), zeros(count, &zero_);
    std::vector<void*> lefts(count), rights(count), outs(count);
    std::vector<hipblasLtMatrixLayout_t> left_shapes(count), right_shapes(count), out_shapes(count);
    for (size_t i = 0; i < count; ++i) {
      lefts[i] = const_cast<void*>(products[i].left);
      rights[i] = const_cast<void*>(products[i].right);
      outs[i] = products[i].out;
      left_shapes[i] = matrices[i].left.get();
      right_shapes[i] = matrices[i].right.get();
      out_shapes[i] = matrices[i].out.get();
    }
    return gemm.setProblem(operations, ones, lefts, left_shapes, rights, right_shapes, zeros, outs,
                           out_shapes, outs, out_shapes) == HIPBLAS_STATUS_SUCCESS;
  }

  bool pick_kernel(hipblaslt_ext::GroupedGemm& gemm) {
    hipblaslt_ext::GemmPreference preference;
    preference.setMaxWorkspaceBytes(workspace_.bytes);
    std::vector<hipblasLtMatmulHeuristicResult_t> found;
    if (gemm.algoGetHeuristic(1, preference, found) != HIPBLAS_STATUS_SUCCESS || found.empty()) {
      return false;
    }
#if HIPBLASLT_FROM_1_1
    gemm.setMaxWorkspaceBytes(workspace_.bytes);
#endif
    return gemm.initialize(found[0].algo, workspace_.data, /*useUserArgs=*/true, stream_) ==
           HIPBLAS_STATUS_SUCCESS;
  }

  std::map<Stream, hipblasLtHandle_t> handles_;
  std::map<std::tuple<hipblasLtHandle_t, hipDataType, hipblasOperation_t, hipblasOperation_t>,
           hipblaslt_ext::GroupedGemm>
      grouped_;
  hipblasLtHandle_t spare_ = nullptr;
  hipblasLtHandle_t handle_ = nullptr;
  Stream stream_ = nullptr;
  Workspace workspace_{};
  float one_ = 1;
  float zero_ = 0;
};

}  // namespace megablocks::gpu
