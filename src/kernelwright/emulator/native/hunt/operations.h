// How work outside kernels enters the journal: copies, fills, library calls and torch's own ops.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/region.h"

namespace emulator::hunt {

// Elements in memory, laid out as a tensor's are.
struct View {
  struct Axis {
    uint64_t size;
    // In bytes.
    uint64_t stride;
  };

  // Just past the last element.
  uint64_t end() const;
  // The index of the element that holds this byte, if one does.
  std::optional<std::vector<uint64_t>> index_of(uint64_t byte) const;
  uint64_t address_of(const std::vector<uint64_t>& index) const;

  uint64_t address;
  uint64_t element_bytes;
  std::vector<Axis> axes;
  // torch's name for the type of the elements, such as Half. Empty for plain bytes.
  const char* type = "";
};

struct Operation {
  // A copy has one view of each kind, and both have the same sizes.
  enum Kind { other, copy, from_host, random };

  // `is_partial` says that it uses only some of the region.
  void add(const Region& region, bool is_written, bool is_partial);

  // As a message would name it, such as "hipMemset" or "torch's add".
  std::string name;
  Kind kind = other;
  std::vector<View> writes = {};
  std::vector<View> reads = {};
  bool writes_only_some = false;
  // Whether it is a copy from the device to the host.
  bool reads_back = false;
};

// Whether a test has begun. Until then there is no need to describe operations.
bool is_recording();
void record(Operation operation);
// A copy is work like any other, but only this says where each element came from. The host's memory
// counts as a source only if `is_source_followed`.
void record_copy(std::string name, View to, View from, bool is_source_followed = false);
// The operation that this thread is running draws random numbers.
void note_draw();

// How many launches and operations the test has had so far.
uint64_t position();
// Changes with each launch and each test.
uint64_t epoch();

}  // namespace emulator::hunt
