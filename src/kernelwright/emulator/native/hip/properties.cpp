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
  // Each of these products reports 16 MiB less than it has.
  device.totalGlobalMem = (size_t{target().memory_gib} << 30) - (16 << 20);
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
  // HIP 6 gives the sum over all compute units.
  device.sharedMemPerMultiprocessor =
      target().lds_bytes * (HIP_VERSION_MAJOR >= 7 ? 1 : target().compute_units);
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
  std::map<hipDeviceAttribute_t, size_t> attributes = {
// Those that have the name of a property.
#include "hip/property_attributes.h"
      {hipDeviceAttributeCanUseStreamWaitValue, 0},
      {hipDeviceAttributeComputeCapabilityMajor, device.major},
      {hipDeviceAttributeComputeCapabilityMinor, device.minor},
      {hipDeviceAttributeFineGrainSupport, 1},
      {hipDeviceAttributeImageSupport, 0},
      {hipDeviceAttributeKernelExecTimeout, device.kernelExecTimeoutEnabled},
      {hipDeviceAttributeLuidDeviceNodeMask, device.luidDeviceNodeMask},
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
      {hipDeviceAttributeMaxTexture1DWidth, device.maxTexture1D},
      {hipDeviceAttributeMaxTexture2DWidth, device.maxTexture2D[0]},
      {hipDeviceAttributeMaxTexture2DHeight, device.maxTexture2D[1]},
      {hipDeviceAttributeMaxTexture3DWidth, device.maxTexture3D[0]},
      {hipDeviceAttributeMaxTexture3DHeight, device.maxTexture3D[1]},
      {hipDeviceAttributeMaxTexture3DDepth, device.maxTexture3D[2]},
      {hipDeviceAttributeMemoryPoolSupportedHandleTypes, device.memoryPoolSupportedHandleTypes},
      {hipDeviceAttributePhysicalMultiProcessorCount, device.multiProcessorCount},
      {hipDeviceAttributeTotalConstantMemory, device.totalConstMem},
      {hipDeviceAttributeVirtualMemoryManagementSupported, 0},
      {hipDeviceAttributeWallClockRate, target().wall_clock_mhz * 1000},
#if HIP_VERSION_MAJOR >= 7
      {hipDeviceAttributeNumberOfXccs, target().chiplets},
#endif
#if HIP_VERSION >= 70'200'000
      {hipDeviceAttributeHostNumaId, 0},
      {hipDeviceAttributeMaxAvailableVgprsPerThread, target().vgprs},
      {hipDeviceAttributePciChipId, target().chip_id},
#endif
  };
  // HIP has these as properties, but does not answer for them as attributes.
  for (const auto unanswered :
       {hipDeviceAttributeClockInstructionRate, hipDeviceAttributeMaxSurfaceCubemap,
        hipDeviceAttributeSingleToDoublePrecisionPerfRatio, hipDeviceAttributeTccDriver}) {
    attributes.erase(unanswered);
  }
  return attributes;
}

hipError_t fail_for_other_attribute(hipDeviceAttribute_t attribute) {
  const std::string name = "device attribute " + std::to_string(attribute);
  // The lists above are those of HIP 6.4 and 7.2. Another release may answer more.
  const int release = HIP_VERSION_MAJOR * 10 + HIP_VERSION_MINOR;
  if (release != 64 && release != 72) return refuse(name);
  return finish(hipErrorInvalidValue, "HIP has no answer for " + name);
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
    // These two are pointers, and the caller has room for one.
    if (attribute == hipDeviceAttributeHdpMemFlushCntl ||
        attribute == hipDeviceAttributeHdpRegFlushCntl) {
      return answer(reinterpret_cast<unsigned**>(value), nullptr);
    }
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) return fail_for_other_attribute(attribute);
    return answer(value, std::min<size_t>(found->second, INT_MAX));
  });
}
