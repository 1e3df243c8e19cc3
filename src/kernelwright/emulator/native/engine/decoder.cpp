#include "engine/decoder.h"

#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <vector>

#include "engine/records.h"
#include "engine/settings.h"

namespace emulator {
namespace {

struct Search {
  const char* start;
  // From `start` to the end of its segment. Only the decoder can tell where the bundle ends.
  size_t bytes = 0;
  std::string library = {};
};

int find_segment(dl_phdr_info* library, size_t, void* data) {
  Search& search = *static_cast<Search*>(data);
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const auto& segment = library->dlpi_phdr[index];
    const auto offset =
        reinterpret_cast<uint64_t>(search.start) - library->dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
      search.bytes = segment.p_filesz - offset;
      search.library = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
      return 1;
    }
  }
  return 0;
}

// What the decoder prints, given this file as its input.
std::string run_decoder(int input) {
  std::vector<std::string> command = settings().decoder;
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

Decoded decode_bundle(const void* bundle) {
  Search search{static_cast<const char*>(bundle)};
  if (!dl_iterate_phdr(find_segment, &search)) {
    return {"", kNotEmulated, "GPU code that is not part of a library is not emulated"};
  }
  std::string answer;
  if (FILE* copy = fdopen(memfd_create("bundle", MFD_CLOEXEC), "w")) {
    if (std::fwrite(bundle, 1, search.bytes, copy) == search.bytes && !std::fflush(copy)) {
      answer = run_decoder(fileno(copy));
    }
    std::fclose(copy);
  }
  const size_t space = answer.find(' ');
  if (space == answer.npos) return {search.library, kEmulatorFailed, "the decoder did not run"};
  answer.pop_back();
  return {search.library, answer.substr(0, space), answer.substr(space + 1)};
}

}  // namespace emulator
