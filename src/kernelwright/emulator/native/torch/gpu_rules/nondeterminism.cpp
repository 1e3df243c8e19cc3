// The GPU kernels that `torch.use_deterministic_algorithms` forbids, mostly for their atomics.
//
// The list in that function's documentation cannot serve: it names Python's functions, and still
// has some that have become deterministic, such as `cumsum`. The CPU's kernels alert for others.
#include <ATen/Context.h>
#include <ATen/core/Reduction.h>

#include "torch/gpu_rules/rules.h"

namespace emulator::device {
namespace {

struct Alert {
  std::string_view op;
  // torch's name for the kernel, with which the message starts.
  std::string_view kernel;
  bool (*applies)(const Call&) = [](const Call&) { return true; };
};

bool has_indices(const Call& median) { return median.has("dim"); }

bool is_dense_maximum(const Call& embedding_bag) {
  constexpr int kMaximum = 2;
  return embedding_bag["mode"].toInt() == kMaximum && !embedding_bag["sparse"].toBool();
}

const Alert kAlerts[] = {
    {"aten::_adaptive_avg_pool2d_backward", "adaptive_avg_pool2d_backward_cuda"},
    {"aten::_adaptive_avg_pool3d_backward", "adaptive_avg_pool3d_backward_cuda"},
    {"aten::adaptive_max_pool2d_backward", "adaptive_max_pool2d_backward_cuda"},
    {"aten::avg_pool3d_backward", "avg_pool3d_backward_cuda"},
    {"aten::fractional_max_pool2d_backward", "fractional_max_pool2d_backward_cuda"},
    {"aten::fractional_max_pool3d_backward", "fractional_max_pool3d_backward_cuda"},
    {"aten::max_pool3d_with_indices_backward", "max_pool3d_with_indices_backward_cuda"},
    {"aten::grid_sampler_2d_backward", "grid_sampler_2d_backward_cuda"},
    {"aten::grid_sampler_3d_backward", "grid_sampler_3d_backward_cuda"},
    {"aten::reflection_pad1d_backward", "reflection_pad1d_backward_out_cuda"},
    {"aten::reflection_pad3d_backward", "reflection_pad3d_backward_out_cuda"},
    {"aten::upsample_linear1d_backward", "upsample_linear1d_backward_out_cuda"},
    {"aten::upsample_bicubic2d_backward", "upsample_bicubic2d_backward_out_cuda"},
    {"aten::_upsample_bilinear2d_aa_backward", "upsample_bilinear2d_aa_backward_out_cuda"},
    {"aten::_upsample_bicubic2d_aa_backward", "upsample_bicubic2d_aa_backward_out_cuda"},
    {"aten::index_reduce", "index_reduce_cuda"},
    {"aten::median", "median CUDA with indices output", has_indices},
    {"aten::nanmedian", "median CUDA with indices output", has_indices},
    {"aten::_embedding_bag_backward", "embedding_bag_backward_cuda_max", is_dense_maximum},
    {"aten::bincount", "_bincount_cuda", [](const Call& call) { return call.has("weights"); }},
    {"aten::put", "put_", [](const Call& call) { return call["accumulate"].toBool(); }},
    {"aten::histc", "_histc_cuda with floating point input",
     [](const Call& call) { return call.tensor("self").is_floating_point(); }},
    {"aten::nll_loss2d_forward", "nll_loss2d_forward_out_cuda_template",
     [](const Call& call) { return call["reduction"].toInt() != at::Reduction::None; }},
    {"aten::scatter_reduce", "scatter_reduce_cuda_prod_",
     [](const Call& call) {
       return call["reduce"].toStringRef() == "prod" && call.tensor("index").numel() > 0;
     }},
    // Targets that are not padded may go to MIOpen, whose kernel is deterministic.
    {"aten::_ctc_loss_backward", "ctc_loss_backward_gpu",
     [](const Call& call) { return call.tensor("targets").dim() == 2; }},
};

}  // namespace

void alert_if_nondeterministic(const Call& call) {
  const std::string_view name = call.name();
  for (const Alert& alert : kAlerts) {
    if (alert.op == name && alert.applies(call)) at::Context::alertNotDeterministic(alert.kernel);
  }
}

}  // namespace emulator::device
