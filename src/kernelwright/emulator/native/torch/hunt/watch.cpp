#include "torch/hunt/watch.h"

namespace emulator::device {

hunt::View view_of(const at::Tensor& tensor, at::IntArrayRef sizes) {
  hunt::View view{reinterpret_cast<uint64_t>(tensor.const_data_ptr()),
                  tensor.itemsize(),
                  {},
                  c10::toString(tensor.scalar_type())};
  int64_t own_axis = tensor.dim() - int64_t(sizes.size());
  for (const uint64_t size : sizes) {
    const bool is_repeated = own_axis < 0 || tensor.size(own_axis) == 1;
    view.axes.push_back({size, is_repeated ? 0 : tensor.stride(own_axis) * tensor.itemsize()});
    ++own_axis;
  }
  return view;
}

void install_watchers() {
  // Kernels stay registered for as long as their library lives.
  auto& aten = *new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect,
                                   __FILE__, __LINE__);
  watch_copies(aten);
  watch_comparisons(aten);
}

}  // namespace emulator::device
