#include "hip/properties.h"

#include <algorithm>
#include <climits>
#include <map>

#include "engine/target.h"

namespace emulator::hip {
namespace {

void describe_product(hipDeviceProp_t& device) {
  target().name.copy(device.name, sizeof device.name - 1);
  const std::string features = std::string(target().arch) + ":sramecc+:xnack-";
  features.copy(device.gcnArchName, sizeof device.gcnArchName - 1);
  std::string_view("0000000000000000").copy(device.uuid.bytes, sizeof device.uuid.bytes);
  device.major = target().major;
  device.minor = target().minor;
  device.multiProcessorCount = target().compute_units;
  device.totalGlobalMem = size_t{target().memory_gib} << 30;
  device.clockRate = target().clock_mhz * 1000;
  device.memoryClockRate = target().memory_clock_mhz * 1000;
  device.clockInstructionRate = 1'000'000;
  device.memoryBusWidth = target().bus_bits;
  device.l2CacheSize = device.persistingL2CacheMaxSize = target().l2_mib << 20;
}

void describe_limits(hipDeviceProp_t& device) {
  device.warpSize = target().wave_size;
  device.maxThreadsPerBlock = kMaxThreads;
  std::ranges::fill(device.maxThreadsDim, kMaxThreads);
  std::ranges::copy(std::initializer_list<int>{INT_MAX, 65536, 65536}, device.maxGridSize);
  device.maxThreadsPerMultiProcessor = target().simds * target().waves * target().wave_size;
  device.maxBlocksPerMultiProcessor = device.maxThreadsPerMultiProcessor / kMaxThreads;
  device.sharedMemPerBlock = device.sharedMemPerBlockOptin = target().lds_bytes;
  device.sharedMemPerMultiprocessor = target().lds_bytes;
  device.maxSharedMemoryPerMultiProcessor = target().lds_bytes;
  device.regsPerBlock = target().simds * target().vgprs * 64;
  device.regsPerMultiprocessor = device.regsPerBlock;
  device.totalConstMem = device.memPitch = INT_MAX;
  device.textureAlignment = device.texturePitchAlignment = device.surfaceAlignment = 256;
  device.asyncEngineCount = 8;
}

// Textures, and launches over several devices, are not emulated, so they are not offered.
void describe_features(hipDeviceProp_t& device) {
  for (int* feature :
       {&device.canMapHostMemory, &device.concurrentKernels, &device.concurrentManagedAccess,
        &device.cooperativeLaunch, &device.deviceOverlap, &device.globalL1CacheSupported,
        &device.hostNativeAtomicSupported, &device.hostRegisterSupported, &device.isLargeBar,
        &device.localL1CacheSupported, &device.managedMemory, &device.memoryPoolsSupported,
        &device.streamPrioritiesSupported, &device.unifiedAddressing}) {
    *feature = 1;
  }
  hipDeviceArch_t& arch = device.arch;
  arch.hasGlobalInt32Atomics = arch.hasGlobalInt64Atomics = arch.hasGlobalFloatAtomicExch = 1;
  arch.hasSharedInt32Atomics = arch.hasSharedInt64Atomics = arch.hasSharedFloatAtomicExch = 1;
  arch.hasWarpVote = arch.hasWarpBallot = arch.hasWarpShuffle = 1;
  arch.hasFloatAtomicAdd = arch.hasDoubles = arch.hasThreadFenceSystem = arch.has3dGrid = 1;
}

std::map<hipDeviceAttribute_t, size_t> attributes_of(const hipDeviceProp_t& device) {
  return {
// Those that have the name of a property.
#include "hip/property_attributes.h"
      {hipDeviceAttributeCanUseStreamWaitValue, 0},
      {hipDeviceAttributeComputeCapabilityMajor, device.major},
      {hipDeviceAttributeComputeCapabilityMinor, device.minor},
      {hipDeviceAttributeFineGrainSupport, 1},
      {hipDeviceAttributeImageSupport, 0},
      {hipDeviceAttributeKernelExecTimeout, device.kernelExecTimeoutEnabled},
      {hipDeviceAttributeMaxBlockDimX, device.maxThreadsDim[0]},
      {hipDeviceAttributeMaxBlockDimY, device.maxThreadsDim[1]},
      {hipDeviceAttributeMaxBlockDimZ, device.maxThreadsDim[2]},
      {hipDeviceAttributeMaxGridDimX, device.maxGridSize[0]},
      {hipDeviceAttributeMaxGridDimY, device.maxGridSize[1]},
      {hipDeviceAttributeMaxGridDimZ, device.maxGridSize[2]},
      {hipDeviceAttributeMaxPitch, device.memPitch},
      {hipDeviceAttributeMaxRegistersPerBlock, device.regsPerBlock},
      {hipDeviceAttributeMaxRegistersPerMultiprocessor, device.regsPerMultiprocessor},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {hipDeviceAttributePhysicalMultiProcessorCount, device.multiProcessorCount},
      {hipDeviceAttributeTotalConstantMemory, device.totalConstMem},
      {hipDeviceAttributeVirtualMemoryManagementSupported, 0},
      {hipDeviceAttributeWallClockRate, target().wall_clock_mhz * 1000},
#if HIP_VERSION_MAJOR >= 7
      {hipDeviceAttributeNumberOfXccs, target().chiplets},
#endif
  };
}

}  // namespace

const hipDeviceProp_t& properties() {
  static const hipDeviceProp_t described = [] {
    hipDeviceProp_t device{};
    describe_product(device);
    describe_limits(device);
    describe_features(device);
    return device;
  }();
  return described;
}

}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute,
                                            int device) {
  static const auto& attributes = *new auto(attributes_of(properties()));
  return on_device(device, [&] {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) return refuse("device attribute " + std::to_string(attribute));
    return answer(value, std::min<size_t>(found->second, INT_MAX));
  });
}
