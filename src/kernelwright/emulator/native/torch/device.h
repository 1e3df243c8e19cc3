// A `cuda` device for a torch that has no AMD GPU. Its memory, streams and events come from the
// emulator's HIP runtime, and torch's own ops run on the CPU. There is one device, and all work is
// done by the time that a call returns.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/TensorBase.h>
#include <c10/core/Allocator.h>

#include <cstdio>
#include <string>

// For what the Python side calls, and for C functions that extensions import.
#define DEVICE_EXPORT extern "C" [[gnu::visibility("default")]]

namespace emulator::device {

inline const c10::Device kDevice(c10::kCUDA, 0);

// Records that the emulator lacks `what`, such as "the op aten::x", and throws.
[[noreturn]] void refuse(const std::string& what);
// Throws unless the index is 0, or -1 for the current device.
void check_index(c10::DeviceIndex index);

// For a C function of torch's stable ABI: 0, or 1 if the work throws.
template <typename Work>
int32_t status_of(Work work) {
  try {
    work();
    return 0;
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "%s\n", error.what_without_backtrace());
    return 1;
  }
}

c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
void record_stream(const c10::DataPtr& memory, c10::Stream stream);

// A CPU generator for one of torch's random ops. It depends only on the seed and offset of the
// device's generator, which moves on.
at::Generator draw_cpu_generator(const std::optional<at::Generator>& chosen);

// Each replaces what a CUDA build of torch has registered.
void install_allocators();
void install_hooks();
void install_ops();
// Adds to that: see hunt/watch.h.
void install_watchers();

}  // namespace emulator::device
