// Asks the program that has LLVM decode GPU code: decode.py.
#pragma once

#include <string>
#include <string_view>

namespace emulator {

// The answer for a module's image that is neither a code object nor a bundle, or is damaged.
constexpr char kInvalidImage[] = "invalid-image";

struct Decoded {
  // The path of the library or program that holds the code. It is empty for a module.
  std::string library;
  // `folder`, kInvalidImage, or a fault's code.
  std::string kind;
  // The folder's path, or else what is wrong.
  std::string text;
  // For `parse_source_notes`.
  std::string notes = {};
};

// One of clang's offload bundles, in a loaded library.
Decoded decode_bundle(const void* bundle);
// A bundle or a bare code object, which the program loads as a module.
Decoded decode_module(std::string_view image);

}  // namespace emulator
