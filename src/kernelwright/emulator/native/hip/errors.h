// How a call of HIP ends, and what is remembered of that.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string>
#include <string_view>

#include "engine/call_site.h"

namespace emulator::hip {

// Every call returns through this, which keeps its status for hipGetLastError. `why` explains
// a failure, as a clause such as "the grid has no blocks". `site` stands in for the caller.
hipError_t finish(hipError_t status, std::string_view why = {}, const CallSite* site = nullptr);
hipError_t reject_flags(unsigned flags);

// Ends a call that answers through a pointer.
template <typename Answer, typename Value>
hipError_t answer(Answer* where, const Value& value) {
  if (!where) return finish(hipErrorInvalidValue, "the pointer for its answer is null");
  *where = value;
  return finish(hipSuccess);
}

// Ends a launch whose kernel faulted. A GPU would fail every later call. Here only the next
// hipGetLastError or synchronisation does, so that the other tests of the process can go on.
hipError_t finish_with_fault(hipError_t fault);
// The same, but as on a GPU the launch itself succeeds.
hipError_t defer_fault(hipError_t fault);
// That fault, if nothing has returned it yet. It is for those of torch's ops that would wait.
hipError_t take_deferred_fault();
// Ends a call that waits for the device.
hipError_t finish_waiting(hipError_t status = hipSuccess);

// Records that the emulator lacks `what`, and ends the call.
hipError_t refuse(const std::string& what);

}  // namespace emulator::hip
