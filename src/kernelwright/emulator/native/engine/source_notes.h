// What the source says of an instruction, and the machine code does not. source_notes/ finds it.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace emulator {

struct SourceNote {
  // In the order of source_notes/__init__.py.
  enum Kind {
    // An access to an element of a __shared__ array.
    shared_array,
    // One to an element of a __device__ or __constant__ array.
    global_array,
    // A comparison or trap with which HIP checks the mask of a _sync function.
    mask_check,
    // A store to shared memory in an asm statement.
    assembly,
  };

  Kind kind;
  // The compiler drops the line of a load that it moves, which then seems to have that of the
  // instruction before it. So a note on a load may be its neighbour's.
  bool is_certain;
  // For a shared array, a number that the notes of no other array have. For a global one, its
  // address in the code object's file, and its size.
  uint64_t array;
  uint64_t bytes;
  std::string name;
};

// By the instruction's address in the code object's file.
using SourceNotes = std::unordered_map<uint32_t, SourceNote>;

SourceNotes parse_source_notes(const std::string& lines);

}  // namespace emulator
