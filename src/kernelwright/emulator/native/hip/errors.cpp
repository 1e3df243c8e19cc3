#include "hip/errors.h"

#include <atomic>
#include <cstdio>
#include <tuple>
#include <utility>

#include "engine/records.h"
#include "hip/unread_errors.h"

namespace emulator::hip {
namespace {

thread_local hipError_t last_call_status = hipSuccess;
thread_local hipError_t last_error = hipSuccess;
// Tells whether the call that is ending has recorded a fault of its own.
thread_local uint64_t faults_before_call = 0;
std::atomic<hipError_t> unreported_fault = hipSuccess;
std::atomic<bool> is_fault_deferred = false;

hipError_t take_error(hipError_t& remembered) {
  const hipError_t error = std::exchange(remembered, hipSuccess);
  const hipError_t fault = unreported_fault.exchange(hipSuccess);
  return fault == hipSuccess ? error : fault;
}

// From HIP 7 on, as in CUDA, an error stays until it is read. Before that, each call replaced it.
hipError_t& error_to_report() { return HIP_VERSION_MAJOR >= 7 ? last_error : last_call_status; }

}  // namespace

hipError_t finish(hipError_t status, std::string_view why, const CallSite* site) {
  const uint64_t faults = faults_of_thread();
  const bool is_reported = std::exchange(faults_before_call, faults) != faults;
  // One function may end through another, which has then told more of the failure.
  const bool is_repeated = why.empty() && status == last_call_status && has_unread_error();
  if (HIP_VERSION_MAJOR >= 7 && status != hipSuccess && !is_repeated) {
    last_error = status;
    note_failed_call(status, why.empty() ? hipGetErrorString(status) : why,
                     site ? *site : CallSite::of_caller(), is_reported);
  }
  return last_call_status = status;
}

hipError_t reject_flags(unsigned flags) {
  char why[64];
  std::snprintf(why, sizeof why, "the flags 0x%x are unknown or contradictory", flags);
  return finish(hipErrorInvalidValue, why);
}

hipError_t finish_with_fault(hipError_t fault) {
  faults_before_call = faults_of_thread();
  is_fault_deferred = false;
  unreported_fault.store(fault);
  return fault;
}

hipError_t defer_fault(hipError_t fault) {
  std::ignore = finish_with_fault(fault);
  is_fault_deferred = true;
  return hipSuccess;
}

hipError_t take_deferred_fault() {
  return is_fault_deferred ? unreported_fault.exchange(hipSuccess) : hipSuccess;
}

hipError_t finish_waiting(hipError_t status) {
  const hipError_t fault = unreported_fault.exchange(hipSuccess);
  return fault == hipSuccess ? finish(status) : fault;
}

hipError_t refuse(const std::string& what) {
  record_fault({kNotEmulated, what + " is not emulated"});
  finish(hipErrorNotSupported);
  // The real call would not have failed, so torch must not raise for it later.
  note_error_read();
  return hipErrorNotSupported;
}

// The generated stubs call this.
int refuse_call(const char* symbol) { return refuse(std::string("HIP's function ") + symbol); }

}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" {

hipError_t hipGetLastError() {
  note_error_read();
  return take_error(error_to_report());
}

hipError_t hipExtGetLastError() { return take_error(last_call_status); }

hipError_t hipPeekAtLastError() {
  const hipError_t fault = unreported_fault;
  return fault == hipSuccess ? error_to_report() : fault;
}

}  // extern "C"
