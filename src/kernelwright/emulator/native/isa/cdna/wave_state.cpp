// Instructions that read or set a wave's own state: its mode, its clock and its register index.

#include "isa/cdna/decode.h"
#include "isa/common/mode.h"

namespace emulator {
namespace {

// Time is not emulated. The clock only moves when it is read, so that delay loops end.
constexpr uint64_t kTicksPerReading = 1024;

struct Field {
  Text name;
  int shift = 0;
  uint32_t mask = ~0u;
};

// hwreg(NAME) or hwreg(NAME, SHIFT, BITS)
Field take_field(Line& line) {
  Text list = line.take_operand();
  if (!strip_around(list, "hwreg(", ")")) unsupported("operand", list);
  Field field{next_item(list)};
  if (!list.empty()) {
    field.shift = parse_integer(next_item(list));
    field.mask = ((uint64_t{1} << parse_integer(next_item(list))) - 1) << field.shift;
  }
  return field;
}

uint64_t read_scalar(Wave& wave, const Operand& in, event::OperandUse::Purpose purpose) {
  notify(wave, event::OperandUse{{}, in, purpose});
  return in.uniform(wave);
}

void write_scalar(Wave& wave, const Operand& out, uint64_t value) {
  notify(wave, event::ScalarWrite{{}, out});
  std::memcpy(wave.scalars + out.index, &value, 4 * out.count);
}

// Every wave reports the first slot of the first compute unit.
Owned decode_state_read(Line& line) {
  const Operand out = take_scalar(line);
  const Field field = take_field(line);
  const bool is_mode = field.name == "HW_REG_MODE";
  if (!is_mode && field.name != "HW_REG_HW_ID" && field.name != "HW_REG_XCC_ID") {
    unsupported("operand", field.name);
  }
  return instruction([=](Wave& wave) {
    write_scalar(wave, out, is_mode ? (wave.mode & field.mask) >> field.shift : 0);
  });
}

Owned decode_state_write(Line& line) {
  const Field field = take_field(line);
  if (field.name != "HW_REG_MODE") unsupported("operand", field.name);
  return instruction([field, in = parse_operand(line.take_operand(), Type::b32)](Wave& wave) {
    const uint32_t value = read_scalar(wave, in, event::OperandUse::wave_state);
    const uint32_t changes = (wave.mode ^ value << field.shift) & field.mask;
    if (changes & ~(kFloatModeBits | kSaturates)) refuse(wave, "this change to the MODE register");
    wave.mode ^= changes;
    wave.scalars[kSaturation] = bool(wave.mode & kSaturates);
  });
}

Owned decode_clock(Line& line) {
  return instruction([out = take_scalar(line)](Wave& wave) {
    write_scalar(wave, out, wave.clock += kTicksPerReading);
  });
}

// gpr_idx(SRC0,DST) and the like
uint32_t take_indexed_operands(Line& line) {
  const Text list = line.take_operand();
  uint32_t bits = 0;
  for (const Text name : {"DST", "SRC2", "SRC1", "SRC0"}) {
    bits = bits << 1 | (list.find(name) != list.npos);
  }
  return bits << kIndexedOperandsShift;
}

void set_index(Wave& wave, const Operand& index, uint32_t kept, uint32_t added) {
  const uint32_t offset = read_scalar(wave, index, event::OperandUse::address) & 0xff;
  const uint32_t old = read_scalar(wave, scalar_operand(kM0), event::OperandUse::wave_state);
  write_scalar(wave, scalar_operand(kM0), offset | (old & kept) | added);
}

Owned decode_indexing_on(Line& line) {
  const Operand index = parse_operand(line.take_operand(), Type::b32);
  return instruction([index, operands = take_indexed_operands(line)](Wave& wave) {
    set_index(wave, index, ~0xf0ffu, operands);
    wave.mode |= kIndexesRegisters;
  });
}

Owned decode_new_index(Line& line) {
  return instruction([index = parse_operand(line.take_operand(), Type::b32)](Wave& wave) {
    set_index(wave, index, ~0xffu, 0);
  });
}

Owned decode_indexing_off(Line&) {
  return instruction([](Wave& wave) { wave.mode &= ~kIndexesRegisters; });
}

// s_movrels: a move whose source is M0 registers further on. s_movreld does so for its result.
template <bool indexes_source>
Owned decode_indexed_move(Line& line) {
  const Operand out = take_scalar(line);
  const Operand in = parse_operand(line.take_operand(), out.count > 1 ? Type::b64 : Type::b32);
  return instruction([out, in](Wave& wave) {
    const uint32_t offset = read_scalar(wave, scalar_operand(kM0), event::OperandUse::address);
    Operand from = in, to = out;
    Operand& indexed = indexes_source ? from : to;
    // Out of range, hardware reads the first register and writes none.
    const bool is_in_range = offset < uint32_t(kFlatScratch - indexed.index);
    indexed.index = is_in_range ? indexed.index + offset : 0;
    if (!is_in_range && !indexes_source) return;
    write_scalar(wave, to, read_scalar(wave, from, event::OperandUse::wave_state));
  });
}

constexpr Form kStateForms[] = {
    {"s_getreg_b32", decode_state_read},
    {"s_setreg_b32", decode_state_write},
    {"s_setreg_imm32_b32", decode_state_write},
    {"s_memtime", decode_clock},
    {"s_memrealtime", decode_clock},
    {"s_set_gpr_idx_on", decode_indexing_on},
    {"s_set_gpr_idx_idx", decode_new_index},
    {"s_set_gpr_idx_off", decode_indexing_off},
    {"s_movrels_b32", decode_indexed_move<true>},
    {"s_movrels_b64", decode_indexed_move<true>},
    {"s_movreld_b32", decode_indexed_move<false>},
    {"s_movreld_b64", decode_indexed_move<false>},
};

}  // namespace

Owned decode_wave_state(Line& line) { return decode_form(kStateForms, line); }

}  // namespace emulator
