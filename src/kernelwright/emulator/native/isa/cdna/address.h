// How a vector memory instruction finds each lane's address.
#pragma once

#include "engine/access.h"
#include "isa/common/operand.h"

namespace emulator {

// The encodings, each named by how its mnemonics start. They differ in their operands' order.
enum class Encoding { global, flat, scratch, buffer, ds };

// Removes the encoding's prefix from a mnemonic.
std::optional<Encoding> strip_encoding(Text& mnemonic);

struct Address {
  Encoding encoding;
  // The sum of these three.
  Operand vector;
  Operand scalar;
  int64_t offset = 0;
  // For a buffer: the registers that describe it, and what `vector` holds, in this order.
  Operand buffer;
  bool has_index = false;
  bool has_offset = false;
  bool is_coherent = false;
  bool is_device_coherent = false;

  // Works out the addresses of the active lanes.
  void locate(Wave& wave, int64_t more, uint32_t bytes, Access& access) const;

 private:
  // In buffers.cpp.
  void locate_in_buffer(Wave& wave, int64_t more, Access& access) const;
};

// Whether each lane's address, of one or two words, is `step` more than the one before.
inline bool is_ascending(const uint32_t* low, int words, uint32_t step) {
  const uint32_t* high = low + kLanes;
  const uint32_t first = low[0], first_high = high[0], high_mask = words == 2 ? ~0u : 0;
  uint32_t differences = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    differences |= (low[lane] ^ (first + lane * step)) | ((high[lane] ^ first_high) & high_mask);
  }
  return words > 0 && differences == 0 && low[kLanes - 1] > first;
}

// Gives 0 to the lanes that a buffer's range dropped, in `words` registers from `out`.
inline void clear_dropped(Wave& wave, const Access& access, int out, int words) {
  static constexpr Lanes kZeros{};
  for (int word = 0; access.dropped_lanes && word < words; ++word) {
    copy_lanes(access.dropped_lanes, kZeros, wave.vector(out + word));
  }
}

struct MemoryOperands {
  Address address;
  // Each is absent if the instruction has none. Only ds instructions have `more_data`.
  Operand result;
  Operand data;
  Operand more_data;
};

// `data_count` is how many operands of data the instruction prints.
MemoryOperands take_memory_operands(Line& line, Encoding encoding, bool has_result, int data_count);

}  // namespace emulator
