#include "engine/child_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace emulator {
namespace {

std::string output_of(std::vector<std::string>& command, int input) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  int pipe[2];
  if (pipe2(pipe, O_CLOEXEC)) return "";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, pipe[1], STDOUT_FILENO);
  pid_t child;
  const bool has_started = !posix_spawn(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  close(pipe[1]);
  std::string output;
  char chunk[4096];
  for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(pipe[0], chunk, sizeof chunk))) > 0;) {
    output.append(chunk, count);
  }
  close(pipe[0]);
  if (has_started) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

}  // namespace

std::string run_child(std::vector<std::string> command, std::string_view input) {
  FILE* copy = fdopen(memfd_create("input", MFD_CLOEXEC), "w");
  if (!copy) return "";
  const bool is_ready = std::fwrite(input.data(), 1, input.size(), copy) == input.size() &&
                        !std::fseek(copy, 0, SEEK_SET) && !std::fflush(copy);
  const std::string output = is_ready ? output_of(command, fileno(copy)) : "";
  std::fclose(copy);
  return output;
}

}  // namespace emulator
