// Scenarios that launch no kernel.
#include <cstring>

#include "scenarios.h"

SCENARIO(describe_device) {
  hipDeviceProp_t device;
  int lanes, shared_bytes, version, count;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
  OK(hipDeviceGetAttribute(&shared_bytes, hipDeviceAttributeMaxSharedMemoryPerBlock, 0));
  OK(hipRuntimeGetVersion(&version));
  OK(hipGetDeviceCount(&count));
  EXPECT(lanes == device.warpSize && version == HIP_VERSION && count == 1);
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  EXPECT(hipGetDeviceProperties(&device, 1) == hipErrorInvalidDevice);
  std::printf("%s %d %d %d\n", device.gcnArchName, lanes, device.multiProcessorCount, shared_bytes);
}

SCENARIO(last_error) {
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  EXPECT(hipPeekAtLastError() == hipErrorInvalidDevice);
  EXPECT(hipGetLastError() == hipErrorInvalidDevice);
  OK(hipGetLastError());
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice);
  OK(hipSetDevice(0));
  EXPECT(hipGetLastError() == (HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidDevice : hipSuccess));
}

SCENARIO(allocations) {
  int* memory = on_device(10);
  EXPECT(on_host(memory, 10) == Ints(10, 0x7ffb7ffb));
  void *start, *pinned, *none = memory;
  size_t bytes;
  OK(hipMemGetAddressRange(&start, &bytes, memory + 9));
  EXPECT(start == memory && bytes == 40);
  OK(hipMalloc(&none, 0));
  EXPECT(!none && hipMalloc(&none, size_t{1} << 50) == hipErrorOutOfMemory);

  OK(hipHostMalloc(&pinned, 8, hipHostMallocMapped));
  const auto type_of = [](const void* pointer) {
    hipPointerAttribute_t attributes;
    OK(hipPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  EXPECT(type_of(memory + 1) == hipMemoryTypeDevice && type_of(pinned) == hipMemoryTypeHost);
  EXPECT(type_of(&bytes) == hipMemoryTypeUnregistered);
  OK(hipHostRegister(&bytes, sizeof bytes, 0));
  EXPECT(type_of(&bytes) == hipMemoryTypeHost && hipFree(&bytes) == hipErrorInvalidValue);
  EXPECT(hipHostRegister(&bytes, 1, 0) == hipErrorHostMemoryAlreadyRegistered);
  OK(hipHostUnregister(&bytes));

  EXPECT(hipFree(memory + 1) == hipErrorInvalidValue);
  OK(hipFree(memory));
  EXPECT(hipFree(memory) == hipErrorInvalidValue);
  OK(hipDeviceReset());
  EXPECT(type_of(pinned) == hipMemoryTypeUnregistered);
}

SCENARIO(copies_and_fills) {
  int *memory = on_device(4), *other = on_device(4);
  OK(hipMemset(memory, 0, 16));
  OK(hipMemsetD32(memory + 1, 7, 2));
  OK(hipMemsetD16(memory + 3, 1, 2));
  OK(hipMemcpyAsync(other, memory, 16, hipMemcpyDefault, hipStreamPerThread));
  EXPECT(on_host(other, 4) == Ints{0, 7, 7, 0x10001});
  OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyHostToDevice));

  // Host memory just beside registered memory is still the host's.
  int halves[8] = {};
  OK(hipHostRegister(halves, 16, 0));
  OK(hipMemcpy(halves + 4, other, 16, hipMemcpyDeviceToHost));
  EXPECT(halves[5] == 7);
}

SCENARIO(pitched_copies) {
  hipPitchedPtr volume;
  OK(hipMalloc3D(&volume, {3, 2, 2}));
  EXPECT(volume.pitch == 256);
  OK(hipMemset3D(volume, '.', {3, 2, 2}));
  char text[13] = "abcd";
  hipMemcpy3DParms copy{.srcPtr = {text, 2, 2, 1},
                        .dstPos = {1, 1, 0},
                        .dstPtr = volume,
                        .extent = {2, 1, 2},
                        .kind = hipMemcpyDefault};
  OK(hipMemcpy3D(&copy));
  OK(hipMemset2D(volume.ptr, 512, '#', 1, 2));
  OK(hipMemcpy2D(text, 3, volume.ptr, 256, 3, 4, hipMemcpyDeviceToHost));
  EXPECT(std::strcmp(text, "#...ab#...cd") == 0);
  EXPECT(hipMemcpy2D(text, 2, volume.ptr, 256, 3, 4, hipMemcpyDefault) ==
         hipErrorInvalidPitchValue);
}

SCENARIO(streams_and_events) {
  hipStream_t stream;
  hipEvent_t start, stop, untimed;
  hipStreamCaptureStatus capture;
  int priority, calls = 0;
  float milliseconds;
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -5));
  OK(hipStreamGetPriority(stream, &priority));
  OK(hipStreamIsCapturing(stream, &capture));
  EXPECT(priority == -1 && capture == hipStreamCaptureStatusNone);
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  OK(hipEventRecord(start, stream));
  OK(hipLaunchHostFunc(stream, [](void* count) { ++*static_cast<int*>(count); }, &calls));
  EXPECT(hipEventElapsedTime(&milliseconds, start, stop) == hipErrorInvalidHandle);
  OK(hipEventRecord_spt(stop, stream));
  OK(hipEventRecord(untimed, stream));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(calls == 1 && milliseconds >= 0);
  EXPECT(hipEventElapsedTime(&milliseconds, start, untimed) == hipErrorInvalidHandle);
  OK(hipStreamDestroy(stream));
  EXPECT(hipStreamSynchronize(stream) == hipErrorInvalidHandle);
}

#define REFUSED(name, error, ...)       \
  SCENARIO(name) {                      \
    char host[64];                      \
    char* memory = on_device<char>(40); \
    EXPECT((__VA_ARGS__) == error);     \
  }

REFUSED(copy_past_the_end, hipErrorInvalidValue, hipMemcpy(memory + 8, host, 33, hipMemcpyDefault))
REFUSED(copy_before_the_start, hipErrorInvalidValue,
        hipMemcpy(host, memory - 4, 4, hipMemcpyDefault))
REFUSED(copy_of_freed, hipErrorInvalidValue,
        hipFree(memory) + hipMemcpy(host, memory, 4, hipMemcpyDefault))
REFUSED(copy_to_the_host_as_device, hipErrorInvalidValue,
        hipMemcpy(host, "text", 4, hipMemcpyHostToDevice))
REFUSED(fill_past_the_end, hipErrorInvalidValue, hipMemsetD32(memory, 0, 11))
REFUSED(fill_a_row_too_many, hipErrorInvalidValue, hipMemset2D(memory, 16, 0, 9, 3))
REFUSED(fill_of_the_host, hipErrorInvalidValue, hipMemset(host, 0, 4))
REFUSED(capture, hipErrorNotSupported, hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal))
