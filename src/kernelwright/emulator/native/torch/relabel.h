// Lends tensors of the device to a CPU kernel. Device memory is host memory, so an argument needs
// only another label. A result is copied once, into an allocation of its own.
#pragma once

#include <ATen/core/Tensor.h>

#include <utility>
#include <vector>

namespace emulator::device {

constexpr char kOtherTensors[] = "quantized, nested and compressed sparse tensors on the GPU";

// The tensors of one call. Those that are the same, or share a storage, stay so on the other side.
class Relabeller {
 public:
  // A CPU tensor over the same memory. One that is not on the device is returned as it is.
  at::Tensor to_cpu(const at::Tensor& tensor);
  // For a result: the argument that it stands for, or else a new tensor on the device.
  at::Tensor to_device(const at::Tensor& tensor);
  // Gives the arguments the shapes and storages that the kernel gave their CPU twins.
  void write_back();

 private:
  template <typename T>
  struct Twins {
    T device, cpu;
  };

  c10::Storage storage_on_cpu(const c10::Storage& storage);
  c10::Storage storage_on_device(const c10::Storage& storage);

  std::vector<Twins<at::Tensor>> tensors_;
  std::vector<Twins<c10::Storage>> storages_;
};

}  // namespace emulator::device
