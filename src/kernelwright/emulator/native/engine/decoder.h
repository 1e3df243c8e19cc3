// Starts the program that has LLVM decode a bundle: decode.py.
#pragma once

#include <string>

namespace emulator {

struct Decoded {
  // The path of the library or program that holds the bundle.
  std::string library;
  // `folder`, or a fault's code.
  std::string kind;
  // The folder's path, or the fault's message.
  std::string text;
  // For `parse_source_notes`.
  std::string notes = {};
};

Decoded decode_bundle(const void* bundle);

}  // namespace emulator
