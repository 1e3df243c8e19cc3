// Starts a program of the task's, for what needs LLVM or the project's files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace emulator {

// What the command prints, given this input. It is empty if the command could not be started.
std::string run_child(std::vector<std::string> command, std::string_view input);

}  // namespace emulator
