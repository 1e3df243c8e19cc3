// Runs each scenario that is named, or each program of the interpreter, in a fork of its own.
#include <sys/wait.h>
#include <unistd.h>

#include "races/in_global.h"
#include "races/in_shared.h"
#include "races/interpreter.h"

__global__ void nothing() {}

// A launch that is refused then ends this fork's records.
void run_alone(auto work) {
  static int count = 0;
  int status;
  if (!fork()) {
    work();
    std::fflush(stdout);
    std::_Exit(EXIT_SUCCESS);
  }
  EXPECT(wait(&status) > 0 && status == 0);
  nothing<<<1, 1025 + count++>>>();
  // The next fork must not take this for an error of its own.
  (void)hipGetLastError();
}

int main(int count, char** words) {
  // The forks then find the code decoded.
  nothing<<<1, 1>>>();
  for (int index = 1; index < count; ++index) run_alone(scenarios.at(words[index]));
  for (RaceProgram program; std::fread(&program, sizeof program, 1, stdin);) {
    run_alone([&] { run_program(program); });
  }
}
