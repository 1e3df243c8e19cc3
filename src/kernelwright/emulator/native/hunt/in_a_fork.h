// Runs a function in a copy of this process, where it can neither harm the program nor be heard.
#pragma once

#include <functional>
#include <string>

namespace emulator::hunt {

using Send = std::function<void(const std::string&)>;

// Returns what `work` has sent by the time that it ends, crashes, or has taken this many seconds.
std::string in_a_fork(unsigned seconds, const std::function<void(const Send&)>& work);

}  // namespace emulator::hunt
