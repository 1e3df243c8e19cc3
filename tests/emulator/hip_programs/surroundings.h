// What a program may do to its process before a kernel of it goes wrong.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "scenarios.h"

__global__ void write_second(int* out) { out[1] = 0; }
static void overrun() { write_second<<<1, 1>>>(on_device(1)); }

SCENARIO(plain_overrun) { overrun(); }

SCENARIO(overrun_in_a_bare_process) {
  clearenv();
  char folder[] = "/tmp/gone-XXXXXX";
  EXPECT(mkdtemp(folder) && !chdir(folder) && !rmdir(folder));
  for (int file = 0; file < 256; ++file) close(file);
  if (!fork()) {
    overrun();
    _exit(0);
  }
  wait(nullptr);
}

// The first launch needs files for itself.
static void overrun_with_none_of(int resource) {
  write_second<<<1, 1>>>(on_device(2));
  if (!fork()) {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit none{};
    setrlimit(resource, &none);
    overrun();
    _exit(0);
  }
  wait(nullptr);
}

SCENARIO(overrun_with_no_file_to_spare) { overrun_with_none_of(RLIMIT_NOFILE); }
SCENARIO(overrun_with_no_room_to_write) { overrun_with_none_of(RLIMIT_FSIZE); }

SCENARIO(allocate_until_refused) {
  int count = 0;
  for (void* memory; count < 10 && hipMalloc(&memory, 100'000'000) == hipSuccess;) ++count;
  std::printf("%d", count);
}
