#include "torch/op_work.h"

#include <ATen/SparseTensorImpl.h>

#include <algorithm>
#include <string_view>

#include "engine/memory.h"
#include "hip/errors.h"
#include "streams/streams.h"
#include "torch/gpu_names.h"

namespace emulator::device {
namespace {

// Parts of the names of ops that use only those elements of their first argument which another
// argument picks.
constexpr std::string_view kPicking[] = {"index",        "scatter",     "gather",    "take",
                                         "put_",         "masked",      "embedding", "nll_loss",
                                         "grid_sampler", "searchsorted"};

// Parts of the names of ops that read a size or a status back from the GPU, but have no tag for it.
constexpr std::string_view kReadingBack[] = {"unique",   "hist",   "multinomial",
                                             "ctc_loss", "sparse", "linalg",
                                             "cholesky", "solve",  "embedding_bag"};

bool has_part(std::string_view name, std::span<const std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
}

bool always_waits(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  // For these it depends on the arguments.
  if (name == "aten::index" || name == "aten::linalg_vector_norm") return false;
  // Of other namespaces, collectives go on in threads that wait for the stream.
  return !name.starts_with("aten::") || op.hasTag(at::Tag::dynamic_output_shape) ||
         op.hasTag(at::Tag::data_dependent_output) || has_part(name, kReadingBack);
}

// For a sparse tensor, it visits the two dense ones that it is made of.
template <typename Visit>
void each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isList() && !value.isIntList()) {
    for (const c10::IValue& item : value.toListRef()) each_tensor(item, visit);
  } else if (value.isTensor() && value.toTensor().is_sparse()) {
    const auto* parts = static_cast<at::SparseTensorImpl*>(value.toTensor().unsafeGetTensorImpl());
    visit(parts->indices());
    visit(parts->values());
  } else if (value.isTensor() && value.toTensor().has_storage() && !value.toTensor().is_nested()) {
    visit(value.toTensor());
  }
}

Region region_of(const at::Tensor& tensor) {
  const uint64_t element = tensor.itemsize();
  const auto* storage = static_cast<const char*>(tensor.storage().data());
  std::vector<Region::Repeat> repeats;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    repeats.push_back({uint64_t(tensor.sizes()[axis]), tensor.strides()[axis] * element});
  }
  return {storage + tensor.storage_offset() * element, storage ? element : 0, std::move(repeats)};
}

bool is_pinned(const at::Tensor& tensor) {
  return allocation_at(reinterpret_cast<uint64_t>(tensor.storage().data())).has_value();
}

// A copy between the host and the GPU is left to the stream only if it can use pinned memory as it
// lies. Otherwise torch goes by way of a pageable temporary.
bool host_waits_for_copy(const at::Tensor& to, const at::Tensor& from, bool is_non_blocking) {
  if (!to.is_cpu() && !from.is_cpu()) return false;
  const at::Tensor& host = to.is_cpu() ? to : from;
  if (!is_non_blocking || !host.has_storage() || !is_pinned(host)) return true;
  const bool are_alike = to.dtype() == from.dtype() && to.strides() == from.strides() &&
                         host.is_non_overlapping_and_dense();
  return host.numel() != to.numel() || !(host.is_contiguous() || are_alike);
}

}  // namespace

OpWork::OpWork(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments)
    : schema_(op.schema()),
      work_("torch's " + schema_.name().substr(schema_.name().rfind(':') + 1),
            streams::torch_stream(), CallSite::in_python()),
      host_waits_(always_waits(op)) {
  const bool has_sparse = std::ranges::any_of(arguments, [](const c10::IValue& value) {
    return value.isTensor() && value.toTensor().is_sparse();
  });
  host_waits_ |= has_sparse;
  if (!has_sparse && schema_.name() == "aten::copy_") {
    host_waits_ |= host_waits_for_copy(arguments[0].toTensor(), arguments[1].toTensor(),
                                       arguments[2].toBool());
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    const c10::Argument& argument = schema_.arguments()[index];
    const bool is_picked = has_sparse || (index == 0 && has_part(schema_.name(), kPicking));
    each_tensor(arguments[index], [&](const at::Tensor& tensor) {
      add_argument(tensor, argument, is_picked ? Extent::some : Extent::all);
    });
  }
  if (host_waits_) C10_CUDA_CHECK(hip::take_deferred_fault());
  flow_.start(op, arguments, work_.flow);
}

void OpWork::add_argument(const at::Tensor& tensor, const c10::Argument& argument, Extent extent) {
  storages_.push_back(tensor.storage().unsafeGetStorageImpl());
  work_.will_use(tensor.storage().data());
  // Indices are first copied to the GPU, and a mask is first counted.
  const bool is_mask = tensor.scalar_type() == at::kBool || tensor.scalar_type() == at::kByte;
  host_waits_ |= argument.name() == "indices" && (tensor.is_cpu() || is_mask);
  // Only a copy leaves the host's memory to the stream. Other ops read it before they return.
  if (tensor.is_cpu() && schema_.name() != "aten::copy_") return;
  if (!argument.alias_info()) {
    work_.reads(region_of(tensor), extent);
  } else if (argument.alias_info()->isWrite()) {
    written_.emplace_back(tensor, extent);
  }
}

void OpWork::finish(std::span<const c10::IValue> results) {
  for (const auto& [tensor, extent] : written_) work_.writes(region_of(tensor), extent);
  for (const c10::IValue& result : results) {
    each_tensor(result, [&](const at::Tensor& tensor) {
      if (!std::ranges::count(storages_, tensor.storage().unsafeGetStorageImpl())) {
        work_.writes(region_of(tensor));
      }
    });
  }
  flow_.finish(results, work_.flow);
  work_.finish(host_waits_);
}

}  // namespace emulator::device
