// Matrix products through cuBLAS. blas_amd.h offers the same class.
#pragma once

#include <cublas_v2.h>

#include <array>
#include <map>

#include "grouped_gemm/products.h"
#include "grouped_gemm/side_stream.h"

namespace megablocks::gpu {

class Blas {
 public:
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;

  Blas() {
    check(cublasCreate(&handle_), "creating a handle");
    check(cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          "asking for float32 sums");
  }
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas() { cublasDestroy(handle_); }

  // Applies to the products that follow.
  void use(Stream stream, Workspace workspace) {
    check(cublasSetStream(handle_, stream), "setting the stream");
    check(cublasSetWorkspace(handle_, workspace.data, workspace.bytes), "setting the workspace");
    workspace_ = workspace;
  }

  void multiply(const Layout& layout, const Product& product) {
    const float one = 1;
    const float zero = 0;
    const cudaDataType_t type = data_type(layout.type);
    check(cublasGemmEx(handle_, operation(layout.transpose_left), operation(layout.transpose_right),
                       product.m, product.n, product.k, &one, product.left, type,
                       layout.left_stride, product.right, type, layout.right_stride, &zero,
                       product.out, type, product.m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "a matrix product");
  }

  static constexpr bool kTakesAddressLists = true;

  // Unless the products lie at even distances, their addresses are uploaded.
  void multiply_batch(const Layout& layout, const Batch& batch, Queue& queue) {
    const auto steps = even_steps(batch, size_of(layout.type));
    if (!steps) return multiply_batches(layout, {batch}, queue);
    const float one = 1;
    const float zero = 0;
    const cudaDataType_t type = data_type(layout.type);
    const Product& first = batch.front();
    check(cublasGemmStridedBatchedEx(
              handle_, operation(layout.transpose_left), operation(layout.transpose_right), first.m,
              first.n, first.k, &one, first.left, type, layout.left_stride, steps->left,
              first.right, type, layout.right_stride, steps->right, &zero, first.out, type, first.m,
              steps->out, static_cast<int>(batch.size()), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "a batch of matrix products");
  }

  // One upload serves them all, and they alternate between two streams.
  void multiply_batches(const Layout& layout, const std::vector<Batch>& batches, Queue& queue) {
    std::vector<Product> products;
    for (const Batch& batch : batches) products.insert(products.end(), batch.begin(), batch.end());
    Addresses next = upload_pointers(products, queue);
    if (batches.size() == 1) return multiply_listed(layout, batches[0], next);

    const Stream main = stream_of(queue);
    const Workspace workspaces[] = {workspace_, {queue.scratch(kWorkspaceBytes), kWorkspaceBytes}};
    side_streams_.try_emplace(main, main).first->second.run([&](Stream side) {
      for (size_t i = 0; i < batches.size(); ++i) {
        use(i % 2 == 0 ? main : side, workspaces[i % 2]);
        multiply_listed(layout, batches[i], next);
        for (void**& list : next) list += batches[i].size();
      }
    });
    use(main, workspaces[0]);
  }

  // Returns false, having computed nothing, when the library has no grouped kernel for this.
  bool multiply_grouped([[maybe_unused]] const Layout& layout,
                        [[maybe_unused]] const std::vector<Product>& products,
                        [[maybe_unused]] Queue& queue) {
#if CUBLAS_VERSION >= 120500
    // cuBLAS accepts this layout, but then takes as long as a launch per group.
    if (layout.transpose_right) return false;
    const size_t count = products.size();
    std::vector<int> m(count), n(count), k(count);
    for (size_t i = 0; i < count; ++i) {
      m[i] = products[i].m;
      n[i] = products[i].n;
      k[i] = products[i].k;
    }
    const auto [lefts, rights, outs] = upload_pointers(products, queue);
    const auto for_all = [count](auto value) { return std::vector<decltype(value)>(count, value); };
    const cudaDataType_t type = data_type(layout.type);
    const cublasStatus_t status = cublasGemmGroupedBatchedEx(
        handle_, for_all(operation(layout.transpose_left)).data(),
        for_all(operation(layout.transpose_right)).data(), m.data(), n.data(), k.data(),
        for_all(1.0f).data(), lefts, type, for_all(layout.left_stride).data(), rights, type,
        for_all(layout.right_stride).data(), for_all(0.0f).data(), outs, type, m.data(),
        static_cast<int>(count), for_all(1).data(), CUBLAS_COMPUTE_32F);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check(status, "a grouped matrix product");
    return true;
#else
    return false;
#endif
  }

 private:
  // On the device: the lists of left operands, right operands and outputs.
  using Addresses = std::array<void**, 3>;

  void multiply_listed(const Layout& layout, const Batch& batch, Addresses addresses) {
    const float one = 1;
    const float zero = 0;
    const cudaDataType_t type = data_type(layout.type);
    const Product& first = batch.front();
    const auto [lefts, rights, outs] = addresses;
    check(cublasGemmBatchedEx(
              handle_, operation(layout.transpose_left), operation(layout.transpose_right), first.m,
              first.n, first.k, &one, lefts, type, layout.left_stride, rights, type,
              layout.right_stride, &zero, outs, type, first.m, static_cast<int>(batch.size()),
              CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "a batch of matrix products");
  }

  static Addresses upload_pointers(const std::vector<Product>& products, Queue& queue) {
    const size_t count = products.size();
    std::vector<void*> pointers(3 * count);
    for (size_t i = 0; i < count; ++i) {
      pointers[i] = const_cast<void*>(products[i].left);
      pointers[count + i] = const_cast<void*>(products[i].right);
      pointers[2 * count + i] = products[i].out;
    }
    void** lefts = upload(pointers, queue);
    return {lefts, lefts + count, lefts + 2 * count};
  }

  static void check(cublasStatus_t status, const char* action) {
    if (status != CUBLAS_STATUS_SUCCESS) {
      throw std::runtime_error(std::string("gmm: ") + action +
                               " failed in cuBLAS: " + cublasGetStatusString(status));
    }
  }

  static cublasOperation_t operation(bool transpose) {
    return transpose ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  static cudaDataType_t data_type(FloatType type) {
    if (type == FloatType::float16) return CUDA_R_16F;
    return type == FloatType::bfloat16 ? CUDA_R_16BF : CUDA_R_32F;
  }

  cublasHandle_t handle_ = nullptr;
  Workspace workspace_{};
  // One for each caller's stream, so that no two of those come to wait for each other.
  std::map<Stream, SideStream> side_streams_;
};

}  // namespace megablocks::gpu
