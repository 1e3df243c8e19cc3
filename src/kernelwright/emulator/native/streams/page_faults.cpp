#include "streams/page_faults.h"

#include <signal.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>

namespace emulator::streams {
namespace {

// Of x86-64's error code for a page fault.
constexpr int kWasWrite = 1 << 1;
constexpr int kWasFetch = 1 << 4;

PageFaultHandler page_fault_handler;
struct sigaction programs_action;
std::atomic<bool> has_passed_on = false;

// The program's handler may pass it back, if that was installed after this one.
void pass_on(const siginfo_t& signal) {
  const struct sigaction by_default = {};
  sigaction(SIGSEGV, has_passed_on.exchange(true) ? &by_default : &programs_action, nullptr);
  // A fault comes again by itself, but a signal that was sent does not.
  if (signal.si_code <= 0) raise(SIGSEGV);
}

void on_signal(int, siginfo_t* signal, void* context) {
  const int programs_errno = errno;
  const auto cause = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
  const bool is_handled =
      signal->si_code == SEGV_ACCERR && !(cause & kWasFetch) &&
      page_fault_handler(reinterpret_cast<uint64_t>(signal->si_addr), cause & kWasWrite);
  if (!is_handled) pass_on(*signal);
  errno = programs_errno;
}

bool is_catching() {
  struct sigaction current;
  return !sigaction(SIGSEGV, nullptr, &current) && current.sa_sigaction == on_signal;
}

}  // namespace

void catch_page_faults(PageFaultHandler handler) {
  if (is_catching()) return;
  page_fault_handler = handler;
  has_passed_on = false;
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  // Not on the alternate stack, which is too small to make a report on.
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, &programs_action);
}

}  // namespace emulator::streams
