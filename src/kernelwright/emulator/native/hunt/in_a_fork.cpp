#include "hunt/in_a_fork.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <csignal>
#include <cstdio>

namespace emulator::hunt {
namespace {

// The program's handlers would report a crash as its own, and might swallow the alarm.
void leave_the_program(unsigned seconds) {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_DUMPABLE, 0);
  std::fesetenv(FE_DFL_ENV);
  alarm(seconds);
}

}  // namespace

std::string in_a_fork(unsigned seconds, const std::function<void(const Send&)>& work) {
  int pipe[2];
  if (pipe2(pipe, O_CLOEXEC)) return "";
  const pid_t child = fork();
  if (child == 0) {
    leave_the_program(seconds);
    try {
      work([&](const std::string& text) { dprintf(pipe[1], "%s", text.c_str()); });
    } catch (...) {
      // What was sent so far stands.
    }
    _exit(0);
  }
  close(pipe[1]);
  std::string sent;
  char chunk[4096];
  for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(pipe[0], chunk, sizeof chunk))) > 0;) {
    sent.append(chunk, count);
  }
  close(pipe[0]);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return sent;
}

}  // namespace emulator::hunt
