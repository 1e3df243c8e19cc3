// Registers the ops with torch's dispatcher, in the namespace TORCH_EXTENSION_NAME.
#include <torch/library.h>

#include "binding/gmm_op.h"
#include "binding/routing_ops.h"

namespace {

void define(torch::Library& library, const std::string& schema, torch::CppFunction (*kernel)()) {
  const std::string name = schema.substr(0, schema.find('('));
  library.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
  // ROCm shares the second key. A CPU-only build takes it too, to say how to get a GPU build.
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CPU, kernel()));
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, kernel()));
  // Gradients belong to the Python wrappers.
  library.impl(name.c_str(),
               torch::dispatch(c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough()));
}

template <auto Function>
torch::CppFunction kernel() {
  return torch::CppFunction(Function);
}

}  // namespace

// TORCH_LIBRARY would take the macro's name literally; this extra step expands it.
#define MEGABLOCKS_LIBRARY(name, library) TORCH_LIBRARY(name, library)

// An op that writes its arguments returns nothing, which is the form that torch.compile can trace.
MEGABLOCKS_LIBRARY(TORCH_EXTENSION_NAME, library) {
  define(library, "exclusive_cumsum(Tensor x, int dim, Tensor(a!) out) -> ()",
         kernel<megablocks::exclusive_cumsum>);
  define(library, "inclusive_cumsum(Tensor x, int dim, Tensor(a!) out) -> ()",
         kernel<megablocks::inclusive_cumsum>);
  define(library, "histogram(Tensor x, SymInt num_bins) -> Tensor", kernel<megablocks::histogram>);
  define(library,
         "indices(Tensor padded_bins, SymInt block_size, SymInt output_block_rows, "
         "SymInt output_block_columns, Tensor(a!) out) -> ()",
         kernel<megablocks::indices>);
  define(library, "replicate_forward(Tensor x, Tensor bins, Tensor(a!) out) -> ()",
         kernel<megablocks::replicate_forward>);
  define(library, "replicate_backward(Tensor grad, Tensor bins, Tensor(a!) out) -> ()",
         kernel<megablocks::replicate_backward>);
  define(library, "sort(Tensor x, int end_bit, Tensor(a!) x_out, Tensor(b!) iota_out) -> ()",
         kernel<megablocks::sort>);
  define(library, "route(Tensor expert_ids, SymInt num_experts) -> (Tensor, Tensor, Tensor, Tensor)",
         kernel<megablocks::route>);
  define(library,
         "gmm(Tensor a, Tensor b, Tensor(a!) c, Tensor batch_sizes, bool trans_a, bool trans_b) "
         "-> ()",
         kernel<megablocks::gmm>);
}
