// Starts a program of the task's, for what needs LLVM or the project's files.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace emulator {

// What the command prints, given this input. It is empty if the command could not be started.
std::string run_child(const std::vector<std::string>& command, std::string_view input);

// A program that answers many requests, so that they share the cost of its start. serving.py is
// its side. It ends when it is idle, and is then started again.
class ChildServer {
 public:
  explicit ChildServer(std::vector<std::string> command) : command_(std::move(command)) {}

  // Empty if it gave no answer.
  std::string ask(std::initializer_list<std::string_view> request);

 private:
  void start();

  const std::vector<std::string> command_;
  std::mutex mutex_;
  int socket_ = -1;
  uint64_t inode_ = 0;
  int owner_ = 0;
};

}  // namespace emulator
