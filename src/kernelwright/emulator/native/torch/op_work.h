// One of torch's ops as work on the current stream: what it would read and write on a GPU, and
// whether the host would wait for it.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <span>

#include "engine/work.h"
#include "torch/op_flow.h"

namespace emulator::device {

class OpWork {
 public:
  // Before the op runs, with its arguments still on the device.
  OpWork(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments);
  // Once it has succeeded, with its results on the device.
  void finish(std::span<const c10::IValue> results);

 private:
  void add_argument(const at::Tensor& tensor, const c10::Argument& argument, Extent extent);

  const c10::FunctionSchema& schema_;
  Work work_;
  OpFlow flow_;
  bool host_waits_;
  // They are stated at the end, since the op may resize them.
  std::vector<std::pair<at::Tensor, Extent>> written_;
  // The storages of all arguments, of which a result may be a view.
  std::vector<const c10::StorageImpl*> storages_;
};

}  // namespace emulator::device
