#include "hip/errors.h"

#include <atomic>
#include <utility>

#include "engine/records.h"

namespace emulator::hip {
namespace {

thread_local hipError_t last_call_status = hipSuccess;
thread_local hipError_t last_error = hipSuccess;
std::atomic<hipError_t> unreported_fault = hipSuccess;

hipError_t take_error(hipError_t& remembered) {
  const hipError_t error = std::exchange(remembered, hipSuccess);
  const hipError_t fault = unreported_fault.exchange(hipSuccess);
  return fault == hipSuccess ? error : fault;
}

// From HIP 7 on, as in CUDA, an error stays until it is read. Before that, each call replaced it.
hipError_t& error_to_report() { return HIP_VERSION_MAJOR >= 7 ? last_error : last_call_status; }

}  // namespace

hipError_t finish(hipError_t status) {
  if (status != hipSuccess) last_error = status;
  return last_call_status = status;
}

hipError_t finish_with_fault(hipError_t fault) {
  unreported_fault.store(fault);
  return fault;
}

hipError_t finish_waiting(hipError_t status) {
  const hipError_t fault = unreported_fault.exchange(hipSuccess);
  return fault == hipSuccess ? finish(status) : fault;
}

hipError_t refuse(const std::string& what) {
  record_fault({kNotEmulated, what + " is not emulated"});
  return finish(hipErrorNotSupported);
}

// The generated stubs call this.
int refuse_call(const char* symbol) { return refuse(std::string("HIP's function ") + symbol); }

}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipGetLastError() { return take_error(error_to_report()); }
hipError_t hipExtGetLastError() { return take_error(last_call_status); }

hipError_t hipPeekAtLastError() {
  const hipError_t fault = unreported_fault;
  return fault == hipSuccess ? error_to_report() : fault;
}

}  // extern "C"
