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
  // For a buffer, the registers that describe it.
  Operand buffer;
  bool is_coherent = false;
  bool is_device_coherent = false;

  // Works out the addresses of the active lanes.
  void locate(Wave& wave, int64_t more, uint32_t bytes, Access& access) const;
};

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
