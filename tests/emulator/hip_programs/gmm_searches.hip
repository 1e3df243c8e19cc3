// Runs gmm once for each argument, "TYPE MODE K N SIZE...", and prints a line for each: the number
// of searches, then for each product the number of the search that its algorithm came from.
// The linker puts the functions below in place of hipBLASLt's. The first argument names the searches
// that find nothing: "none", "batches" or "all".
#include <cstring>
#include <iostream>
#include <iterator>
#include <sstream>

#include "grouped_gemm/grouped_gemm.cu"

namespace {

std::string empty_searches;
int searches = 0;
bool describes_a_batch = false;
std::string products;

struct NullStream final : megablocks::gpu::Queue {
  void* stream() const override { return nullptr; }
  void* scratch(size_t) override { return nullptr; }
};

void run_gmm(const std::string& words) {
  using namespace megablocks;
  std::istringstream input(words);
  std::string type, mode;
  int k, n;
  input >> type >> mode >> k >> n;
  const std::vector<int64_t> sizes(std::istream_iterator<int64_t>(input), {});
  // No product is computed, so the memory is never touched.
  void* matrix = reinterpret_cast<void*>(1 << 20);
  const std::map<std::string, GemmMode> modes{
      {"plain", GemmMode::plain}, {"trans_a", GemmMode::trans_a}, {"trans_b", GemmMode::trans_b}};
  NullStream queue;
  gpu::run({matrix, matrix, matrix, type == "half" ? FloatType::float16 : FloatType::bfloat16,
            modes.at(mode), sizes.data(), std::ssize(sizes), k, n},
           queue);
}

}  // namespace

extern "C" {

hipblasStatus_t __wrap_hipblasLtMatrixLayoutSetAttribute() {
  describes_a_batch = true;
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t __wrap_hipblasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*,
                                                       void*, int,
                                                       hipblasLtMatmulHeuristicResult_t* best,
                                                       int* found) {
  ++searches;
  std::memcpy(best->algo.data, &searches, sizeof(searches));
  const bool is_batch = std::exchange(describes_a_batch, false);
  *found = !(empty_searches == "all" || (empty_searches == "batches" && is_batch));
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t __wrap_hipblasLtMatmul(void*, void*, void*, void*, void*, void*, void*, void*,
                                       void*, void*, void*, void*,
                                       const hipblasLtMatmulAlgo_t* algorithm) {
  int search;
  std::memcpy(&search, algorithm->data, sizeof(search));
  products += " " + std::to_string(search);
  return HIPBLAS_STATUS_SUCCESS;
}

}  // extern "C"

int main(int count, char** arguments) {
  empty_searches = arguments[1];
  for (int i = 2; i < count; ++i) {
    const int before = searches;
    describes_a_batch = false;
    try {
      run_gmm(arguments[i]);
    } catch (const std::runtime_error& error) {
      products = std::string(" ") + error.what();
    }
    std::cout << searches - before << ":" << std::exchange(products, "") << "\n";
  }
}
