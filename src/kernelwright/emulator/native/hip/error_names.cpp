// The name of each error, and the text of those that the emulator returns. Programs match on both.
#include <algorithm>
#include <iterator>

#include "hip/errors.h"

namespace emulator::hip {
namespace {

struct ErrorName {
  hipError_t code;
  const char* name;
  const char* text = nullptr;
};

#define NAMED(code) code, #code
constexpr ErrorName kErrorNames[] = {
    {NAMED(hipSuccess), "no error"},
    {NAMED(hipErrorInvalidValue), "invalid argument"},
    {NAMED(hipErrorOutOfMemory), "out of memory"},
    {NAMED(hipErrorInvalidConfiguration), "invalid configuration argument"},
    {NAMED(hipErrorInvalidPitchValue), "invalid pitch argument"},
    {NAMED(hipErrorInvalidSymbol), "invalid device symbol"},
    {NAMED(hipErrorInvalidMemcpyDirection), "invalid copy direction for memcpy"},
    {NAMED(hipErrorMissingConfiguration), "__global__ function call is not configured"},
    {NAMED(hipErrorInvalidDeviceFunction), "invalid device function"},
    {NAMED(hipErrorInvalidDevice), "invalid device ordinal"},
    {NAMED(hipErrorNoBinaryForGpu), "no kernel image is available for execution on the device"},
    {NAMED(hipErrorUnsupportedLimit), "limit is not supported on this architecture"},
    {NAMED(hipErrorInvalidHandle), "invalid resource handle"},
    {NAMED(hipErrorNotFound), "named symbol not found"},
    {NAMED(hipErrorNotReady), "device not ready"},
    {NAMED(hipErrorIllegalAddress), "an illegal memory access was encountered"},
    {NAMED(hipErrorLaunchTimeOut), "the launch timed out and was terminated"},
    {NAMED(hipErrorAssert), "device-side assert triggered"},
    {NAMED(hipErrorHostMemoryAlreadyRegistered),
     "part or all of the requested memory range is already mapped"},
    {NAMED(hipErrorHostMemoryNotRegistered),
     "pointer does not correspond to a registered memory region"},
    {NAMED(hipErrorLaunchFailure), "unspecified launch failure"},
    {NAMED(hipErrorCooperativeLaunchTooLarge), "too many blocks in cooperative launch"},
    {NAMED(hipErrorNotSupported), "operation not supported"},
    {NAMED(hipErrorUnknown), "unknown error"},
    {NAMED(hipErrorNotInitialized)},
    {NAMED(hipErrorDeinitialized)},
    {NAMED(hipErrorProfilerDisabled)},
    {NAMED(hipErrorProfilerNotInitialized)},
    {NAMED(hipErrorProfilerAlreadyStarted)},
    {NAMED(hipErrorProfilerAlreadyStopped)},
    {NAMED(hipErrorInvalidDevicePointer)},
    {NAMED(hipErrorInsufficientDriver)},
    {NAMED(hipErrorPriorLaunchFailure)},
    {NAMED(hipErrorNoDevice)},
    {NAMED(hipErrorInvalidImage)},
    {NAMED(hipErrorInvalidContext)},
    {NAMED(hipErrorContextAlreadyCurrent)},
    {NAMED(hipErrorMapFailed)},
    {NAMED(hipErrorUnmapFailed)},
    {NAMED(hipErrorArrayIsMapped)},
    {NAMED(hipErrorAlreadyMapped)},
    {NAMED(hipErrorAlreadyAcquired)},
    {NAMED(hipErrorNotMapped)},
    {NAMED(hipErrorNotMappedAsArray)},
    {NAMED(hipErrorNotMappedAsPointer)},
    {NAMED(hipErrorECCNotCorrectable)},
    {NAMED(hipErrorContextAlreadyInUse)},
    {NAMED(hipErrorPeerAccessUnsupported)},
    {NAMED(hipErrorInvalidKernelFile)},
    {NAMED(hipErrorInvalidGraphicsContext)},
    {NAMED(hipErrorInvalidSource)},
    {NAMED(hipErrorFileNotFound)},
    {NAMED(hipErrorSharedObjectSymbolNotFound)},
    {NAMED(hipErrorSharedObjectInitFailed)},
    {NAMED(hipErrorOperatingSystem)},
    {NAMED(hipErrorIllegalState)},
    {NAMED(hipErrorLaunchOutOfResources)},
    {NAMED(hipErrorPeerAccessAlreadyEnabled)},
    {NAMED(hipErrorPeerAccessNotEnabled)},
    {NAMED(hipErrorSetOnActiveProcess)},
    {NAMED(hipErrorContextIsDestroyed)},
    {NAMED(hipErrorStreamCaptureUnsupported)},
    {NAMED(hipErrorStreamCaptureInvalidated)},
    {NAMED(hipErrorStreamCaptureMerge)},
    {NAMED(hipErrorStreamCaptureUnmatched)},
    {NAMED(hipErrorStreamCaptureUnjoined)},
    {NAMED(hipErrorStreamCaptureIsolation)},
    {NAMED(hipErrorStreamCaptureImplicit)},
    {NAMED(hipErrorCapturedEvent)},
    {NAMED(hipErrorStreamCaptureWrongThread)},
    {NAMED(hipErrorGraphExecUpdateFailure)},
    {NAMED(hipErrorRuntimeMemory)},
    {NAMED(hipErrorRuntimeOther)},
    {NAMED(hipErrorTbd)},
#if HIP_VERSION_MAJOR >= 7
    {NAMED(hipErrorInvalidChannelDescriptor)},
    {NAMED(hipErrorInvalidTexture)},
#endif
};
#undef NAMED

const ErrorName& error_name(hipError_t code) {
  const ErrorName* found = std::ranges::find(kErrorNames, code, &ErrorName::code);
  return found == std::end(kErrorNames) ? error_name(hipErrorUnknown) : *found;
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

const char* hipGetErrorName(hipError_t code) { return error_name(code).name; }

const char* hipGetErrorString(hipError_t code) {
  const ErrorName& error = error_name(code);
  return error.text ? error.text : error.name;
}

}  // extern "C"
