// From HIP 7 on, a failed call leaves its error with the thread until hipGetLastError reads it.
// Looking at the call's result, or at hipPeekAtLastError, does not clear it. torch reads it after
// each of its own launches, and then raises for a call that may be long past.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string>
#include <string_view>

#include "engine/call_site.h"

namespace emulator::hip {

// Each is about the calling thread. `is_reported` says that the failure has a finding already.
void note_failed_call(hipError_t error, std::string_view why, const CallSite& site,
                      bool is_reported);
void note_error_read();
bool has_unread_error();
// Which call failed last and why, if it was with this error. It need not be unread.
std::string explain_error(hipError_t error);

// Records that torch's op, such as aten::add, raises the unread error.
void record_unread_error(const std::string& op);
// For the end of a process that has torch, where it was luck that no op followed. Of all threads.
void warn_of_unread_errors();

}  // namespace emulator::hip
