// The name of each error, and the text of those that the emulator returns. Programs match on both.
#include <span>
#include <utility>

#include "hip/errors.h"

namespace emulator::hip {
namespace {

using ErrorText = std::pair<hipError_t, const char*>;

// In the header's order, in which a name comes before its deprecated aliases.
constexpr ErrorText kErrorNames[] = {
#include "hip/declared_errors.h"
};

constexpr ErrorText kErrorMessages[] = {
    {hipSuccess, "no error"},
    {hipErrorInvalidValue, "invalid argument"},
    {hipErrorOutOfMemory, "out of memory"},
    {hipErrorInvalidConfiguration, "invalid configuration argument"},
    {hipErrorInvalidPitchValue, "invalid pitch argument"},
    {hipErrorInvalidSymbol, "invalid device symbol"},
    {hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {hipErrorMissingConfiguration, "__global__ function call is not configured"},
    {hipErrorInvalidDeviceFunction, "invalid device function"},
    {hipErrorInvalidDevice, "invalid device ordinal"},
    {hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"},
    {hipErrorUnsupportedLimit, "limit is not supported on this architecture"},
    {hipErrorInvalidHandle, "invalid resource handle"},
    {hipErrorNotFound, "named symbol not found"},
    {hipErrorNotReady, "device not ready"},
    {hipErrorIllegalAddress, "an illegal memory access was encountered"},
    {hipErrorLaunchTimeOut, "the launch timed out and was terminated"},
    {hipErrorAssert, "device-side assert triggered"},
    {hipErrorHostMemoryAlreadyRegistered,
     "part or all of the requested memory range is already mapped"},
    {hipErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {hipErrorLaunchFailure, "unspecified launch failure"},
    {hipErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"},
    {hipErrorNotSupported, "operation not supported"},
    {hipErrorUnknown, "unknown error"},
};

const char* text_for(hipError_t code, std::span<const ErrorText> table, const char* otherwise) {
  for (const auto& [known, text] : table) {
    if (known == code) return text;
  }
  return otherwise;
}

const char* name_for(hipError_t code, const char* otherwise) {
  // HIP 6 may declare these two errors of textures, but its library has no names for them.
  if (HIP_VERSION_MAJOR < 7 && (code == 911 || code == 912)) return otherwise;
  return text_for(code, kErrorNames, otherwise);
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

const char* hipGetErrorName(hipError_t code) { return name_for(code, "hipErrorUnknown"); }

const char* hipGetErrorString(hipError_t code) {
  return text_for(code, kErrorMessages, name_for(code, "unknown error"));
}

}  // extern "C"
