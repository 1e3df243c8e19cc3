#include "hip/unread_errors.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <list>
#include <mutex>
#include <span>

#include "engine/waivers.h"

namespace emulator::hip {
namespace {

struct FailedCall {
  hipError_t error = hipSuccess;
  // Such as "hipFree failed with hipErrorInvalidValue".
  std::string text;
  Place place;
  bool is_reported = false;
  bool is_unread = false;
};

std::mutex failed_calls_mutex;

// The last of each thread that had one. Never destroyed: they are read while the process exits.
std::list<FailedCall>& failed_calls() {
  static auto& all = *new std::list<FailedCall>;
  return all;
}

thread_local FailedCall* own_failed_call = nullptr;

// The outermost of this library's functions on the stack, which is the one that the program called.
std::string called_function() {
  void* frames[32];
  const int count = backtrace(frames, std::size(frames));
  Dl_info own, frame;
  dladdr(&failed_calls_mutex, &own);
  std::string name = "a call of HIP";
  for (void* address : std::span(frames, count)) {
    if (!dladdr(address, &frame) || frame.dli_fbase != own.dli_fbase) break;
    if (frame.dli_sname && std::string_view(frame.dli_sname).starts_with("hip"))
      name = frame.dli_sname;
  }
  return name;
}

void record(const FailedCall& call, const std::string& outcome, bool is_warning) {
  if (call.is_reported) return;
  record_unless_waived({.code = kUnreadError,
                        .message = call.text + ". Nothing read that error, so " + outcome,
                        .places = {call.place},
                        .is_warning = is_warning});
}

}  // namespace

void note_failed_call(hipError_t error, std::string_view why, const CallSite& site,
                      bool is_reported) {
  FailedCall call{
      error, called_function() + " failed with " + hipGetErrorName(error) + ": " + std::string(why),
      site.place("the call"), is_reported, true};
  std::lock_guard lock(failed_calls_mutex);
  if (!own_failed_call) own_failed_call = &failed_calls().emplace_back();
  *own_failed_call = std::move(call);
}

void note_error_read() {
  if (!has_unread_error()) return;
  std::lock_guard lock(failed_calls_mutex);
  own_failed_call->is_unread = false;
}

bool has_unread_error() { return own_failed_call && own_failed_call->is_unread; }

std::string explain_error(hipError_t error) {
  return own_failed_call && own_failed_call->error == error ? own_failed_call->text : "";
}

void record_unread_error(const std::string& op) {
  record(*own_failed_call, "torch's next launch, in " + op + ", raises it", false);
}

void warn_of_unread_errors() {
  std::lock_guard lock(failed_calls_mutex);
  for (const FailedCall& call : failed_calls()) {
    if (call.is_unread) record(call, "torch would raise it at its next launch", true);
  }
}

}  // namespace emulator::hip
