// Turns a device printf's message into text.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace emulator {

// The words hold the format, then each argument. A string is padded to whole words.
std::string format(std::span<const uint64_t> words);

}  // namespace emulator
