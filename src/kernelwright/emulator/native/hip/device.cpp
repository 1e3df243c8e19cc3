// Choosing the one device, asking about it, and its settings.
#include <bit>
#include <cstdio>

#include "hip/allocations.h"
#include "hip/properties.h"
#include "streams/streams.h"

namespace emulator::hip {
namespace {

// A program can set these and read them back. They do not change how a kernel is emulated.
unsigned device_flags = hipDeviceScheduleSpin;

hipError_t answer_text(char* where, int length, const char* text) {
  if (!where || length <= 0) return finish(hipErrorInvalidValue);
  std::snprintf(where, length, "%s", text);
  return finish(hipSuccess);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipInit(unsigned flags) { return flags ? reject_flags(flags) : finish(hipSuccess); }
hipError_t hipRuntimeGetVersion(int* version) { return answer(version, HIP_VERSION); }
hipError_t hipDriverGetVersion(int* version) { return answer(version, HIP_VERSION); }

hipError_t hipGetDeviceCount(int* count) { return answer(count, 1); }
hipError_t hipGetDevice(int* device) { return answer(device, 0); }
hipError_t hipChooseDevice(int* device, const hipDeviceProp_t*) { return answer(device, 0); }

hipError_t hipDeviceSynchronize() {
  emulator::streams::synchronize_device();
  return finish_waiting();
}

hipError_t hipSetDevice(int device) {
  return on_device(device, [] { return finish(hipSuccess); });
}

hipError_t hipDeviceReset() {
  free_all_allocations();
  return finish_waiting();
}

hipError_t hipDeviceGet(hipDevice_t* handle, int device) {
  return on_device(device, [&] { return answer(handle, device); });
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* all, int device) {
  return on_device(device, [&] { return answer(all, properties()); });
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t device) {
  return on_device(device, [&] { return answer_text(name, length, properties().name); });
}

hipError_t hipDeviceGetPCIBusId(char* id, int length, int device) {
  return on_device(device, [&] { return answer_text(id, length, "0000:00:00.0"); });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return on_device(device, [&] { return answer(uuid, properties().uuid); });
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  return on_device(device, [&] { return answer(bytes, properties().totalGlobalMem); });
}

hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t device) {
  if (!minor) return finish(hipErrorInvalidValue);
  *minor = properties().minor;
  return on_device(device, [&] { return answer(major, properties().major); });
}

// A device is not its own peer.
hipError_t hipDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return on_device(device | peer, [&] { return answer(can_access, 0); });
}

hipError_t hipGetDeviceFlags(unsigned* flags) { return answer(flags, device_flags); }

hipError_t hipSetDeviceFlags(unsigned flags) {
  const unsigned schedule = flags & hipDeviceScheduleMask;
  if (flags & ~(schedule | hipDeviceMapHost | hipDeviceLmemResizeToMax) ||
      std::popcount(schedule) > 1) {
    return reject_flags(flags);
  }
  return answer(&device_flags, schedule);
}

// AMD's GPUs ignore these settings too.
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return finish(hipSuccess); }
hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig) { return finish(hipSuccess); }

hipError_t hipDeviceGetCacheConfig(hipFuncCache_t* config) {
  return answer(config, hipFuncCachePreferNone);
}

hipError_t hipDeviceGetSharedMemConfig(hipSharedMemConfig* config) {
  return answer(config, hipSharedMemBankSizeFourByte);
}

}  // extern "C"
