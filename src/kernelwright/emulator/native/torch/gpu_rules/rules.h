// Where the kernels of a ROCm build of torch differ from the CPU's, which run in their place.
#pragma once

#include "torch/gpu_rules/call.h"

namespace emulator::device {

// Throws, or warns, where a GPU would and the CPU's kernel would not.
void check_as_gpu(const Call& call);

// It is chosen while the arguments are on the device, and is called with their CPU twins.
using CpuKernel = void (*)(const Call&);
CpuKernel cpu_kernel_for(const Call& call);

// From the installed torch's own lists.
bool is_cpu_only(const c10::OperatorName& op);
bool takes_cpu_scalar(const c10::FunctionSchema& schema, const c10::Argument& argument);
void check_dtype(const Call& call);

void check_scaled_mm(const Call& call);
void alert_if_nondeterministic(const Call& call);

void copy_as_gpu(const Call& call);
void divide_as_gpu(const Call& call);

}  // namespace emulator::device
