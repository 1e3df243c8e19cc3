// Says what an address outside every allocation was probably meant for.
#pragma once

#include <cstdint>
#include <string>

namespace emulator {

struct StrayAddress {
  // That of the fault.
  const char* code;
  // The predicate of "a read of 4 bytes ...".
  std::string text;
};

// `bytes` is the size of the access.
StrayAddress describe_stray(uint64_t address, uint32_t bytes);

std::string bytes_text(int64_t count);
std::string outside_text(int64_t offset, const std::string& memory);

}  // namespace emulator
