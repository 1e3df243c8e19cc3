// The ROCm headers of torch that extensions are compiled against.
//
// Up to torch 2.10, hipify renamed what they declare, and streams had a device type of their own.
// Later releases keep CUDA's names. The sources here use those, and this header maps them back.
#pragma once

#include <ATen/hip/EmptyTensor.h>
#include <ATen/hip/HIPGeneratorImpl.h>
#include <ATen/hip/impl/HIPCachingAllocatorMasqueradingAsCUDA.h>
#include <c10/hip/HIPCachingAllocator.h>
#include <c10/hip/HIPStream.h>
#include <c10/hip/impl/HIPGuardImpl.h>
#include <torch/version.h>

#define TORCH_SINCE(minor) (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= minor)

#if TORCH_SINCE(11)
#define GPU_NAMESPACE c10::cuda
namespace emulator::device {
using Guard = c10::cuda::impl::CUDAGuardImpl;
constexpr auto kStreamType = c10::DeviceType::CUDA;
}  // namespace emulator::device
#else
#include <ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h>
#define GPU_NAMESPACE c10::hip
#define C10_CUDA_CHECK C10_HIP_CHECK
#define CUDAAllocator HIPAllocator
#define CUDACachingAllocator HIPCachingAllocator
#define CUDAKernelLaunchRegistry HIPKernelLaunchRegistry
#define CUDAStream HIPStream
#define c10_cuda_check_implementation c10_hip_check_implementation
#define get_cuda_check_suffix get_hip_check_suffix
#define get_cuda_error_help get_hip_error_help
#define getCurrentCUDAStream getCurrentHIPStream
#define getDefaultCUDAStream getDefaultHIPStream
#define setCurrentCUDAStream setCurrentHIPStream
namespace emulator::device {
using Guard = c10::hip::HIPGuardImplMasqueradingAsCUDA;
constexpr auto kStreamType = c10::DeviceType::HIP;
}  // namespace emulator::device
#endif

namespace gpu = GPU_NAMESPACE;

// ATen/hip/HIPContextLight.h has these, but it also needs the headers of hipBLAS, hipSPARSE and
// hipSOLVER, which a toolchain may lack.
#pragma GCC visibility push(default)
namespace at::cuda {
hipDeviceProp_t* getCurrentDeviceProperties();
hipDeviceProp_t* getDeviceProperties(c10::DeviceIndex index);
int warp_size();
bool canDeviceAccessPeer(c10::DeviceIndex index, c10::DeviceIndex peer);
c10::Allocator* getCUDADeviceAllocator();
}  // namespace at::cuda
#pragma GCC visibility pop
