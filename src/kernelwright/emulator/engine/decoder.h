// Starts the program that has LLVM decode a bundle: decode.py.
#pragma once

#include <string>

namespace emulator {

struct Decoded {
  // The path of the library or program that holds the bundle.
  std::string library;
  // `folder`, or a finding's code.
  std::string kind;
  // The folder's path, or the finding's cause.
  std::string text;
};

// KERNELWRIGHT_EMULATOR_DECODER holds the command, one argument to a line.
Decoded decode_bundle(const void* bundle);

}  // namespace emulator
