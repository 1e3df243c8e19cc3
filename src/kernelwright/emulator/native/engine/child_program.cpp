#include "engine/child_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>

namespace emulator {
namespace {

// 0 if it could not be started.
pid_t start_child(std::vector<std::string> command, int input, int output) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  pid_t child;
  const bool has_started = !posix_spawn(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  return has_started ? child : 0;
}

void wait_for_child(pid_t child) {
  if (child) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

std::string output_of(const std::vector<std::string>& command, int input) {
  int pipe[2];
  if (pipe2(pipe, O_CLOEXEC)) return "";
  const pid_t child = start_child(command, input, pipe[1]);
  close(pipe[1]);
  std::string output;
  char chunk[4096];
  for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(pipe[0], chunk, sizeof chunk))) > 0;) {
    output.append(chunk, count);
  }
  close(pipe[0]);
  wait_for_child(child);
  return output;
}

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent <= 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

bool receive_all(int socket, void* start, size_t bytes) {
  for (auto* next = static_cast<char*>(start); bytes;) {
    const ssize_t received = TEMP_FAILURE_RETRY(recv(socket, next, bytes, 0));
    if (received <= 0) return false;
    next += received;
    bytes -= received;
  }
  return true;
}

std::string exchange_messages(int socket, std::initializer_list<std::string_view> request) {
  for (const std::string_view message : request) {
    const uint64_t bytes = message.size();
    const std::string_view size(reinterpret_cast<const char*>(&bytes), sizeof bytes);
    if (!send_all(socket, size) || !send_all(socket, message)) return "";
  }
  uint64_t bytes = 0;
  if (!receive_all(socket, &bytes, sizeof bytes)) return "";
  std::string answer(bytes, '\0');
  return receive_all(socket, answer.data(), bytes) ? answer : "";
}

uint64_t inode_of(int file) {
  struct stat status;
  return fstat(file, &status) ? 0 : status.st_ino;
}

}  // namespace

std::string run_child(const std::vector<std::string>& command, std::string_view input) {
  FILE* copy = fdopen(memfd_create("input", MFD_CLOEXEC), "w");
  if (!copy) return "";
  const bool is_ready = std::fwrite(input.data(), 1, input.size(), copy) == input.size() &&
                        !std::fseek(copy, 0, SEEK_SET) && !std::fflush(copy);
  const std::string output = is_ready ? output_of(command, fileno(copy)) : "";
  std::fclose(copy);
  return output;
}

std::string ChildServer::ask(std::initializer_list<std::string_view> request) {
  std::lock_guard lock(mutex_);
  // The program may have closed the socket, and opened a file of its own under that number.
  if (socket_ >= 0 && inode_of(socket_) == inode_) {
    // A fork has its parent's socket, and must not take its answers.
    std::string answer = owner_ == getpid() ? exchange_messages(socket_, request) : "";
    if (!answer.empty()) return answer;
    close(socket_);
  }
  start();
  return exchange_messages(socket_, request);
}

void ChildServer::start() {
  int ends[2];
  socket_ = -1;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return;
  wait_for_child(start_child(command_, ends[1], ends[1]));
  close(ends[1]);
  socket_ = ends[0];
  inode_ = inode_of(socket_);
  owner_ = getpid();
}

}  // namespace emulator
