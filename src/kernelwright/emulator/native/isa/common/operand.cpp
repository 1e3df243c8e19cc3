#include "isa/common/operand.h"

#include <charconv>

#include "isa/common/floats.h"

namespace emulator {
namespace {

struct NamedRegister {
  Text name;
  uint16_t index;
  uint8_t count;
};

constexpr NamedRegister kNamedRegisters[] = {
    {"vcc", kVcc, 2},
    {"vcc_lo", kVcc, 1},
    {"vcc_hi", kVcc + 1, 1},
    {"exec", kExec, 2},
    {"exec_lo", kExec, 1},
    {"exec_hi", kExec + 1, 1},
    {"m0", kM0, 1},
    {"flat_scratch", kFlatScratch, 2},
    {"flat_scratch_lo", kFlatScratch, 1},
    {"flat_scratch_hi", kFlatScratch + 1, 1},
    {"src_scc", kScc, 1},
    {"src_shared_base", kSharedBase, 2},
    {"src_private_base", kPrivateBase, 2},
};

struct RegisterFile {
  Text name;
  Operand::Kind kind;
  int first;
  int size;
};

constexpr RegisterFile kRegisterFiles[] = {
    {"v", Operand::Kind::vector, 0, 256},
    {"a", Operand::Kind::vector, kFirstAccumulator, 256},
    {"s", Operand::Kind::scalar, 0, kFlatScratch},
};

bool starts_number(Text text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

uint64_t parse_constant(Text text, Type type) {
  const bool is_wide = words_of(type) == 2;
  // Only the few floats that need no literal are printed as floats, each with enough digits.
  if (double number; text.find('.') != text.npos) {
    if (std::from_chars(text.begin(), text.end(), number).ptr != text.end())
      unsupported("operand", text);
    if (type == Type::f16 || type == Type::f16_bits) return to_half(number);
    return is_wide ? bits_of(number) : bits_of(float(number));
  }
  const uint64_t value = parse_integer(text);
  if (!is_wide) return uint32_t(value);
  // Small integers are printed in decimal, and literals, which have 32 bits, in hexadecimal.
  if (!text.starts_with("0x")) return value;
  if (type == Type::f64) return value >> 32 ? value : value << 32;
  return type == Type::i64 ? int64_t{int32_t(value)} : uint32_t(value);
}

void parse_register(Text text, Operand& operand) {
  if (const NamedRegister* named = find_row(kNamedRegisters, text)) {
    operand.kind = Operand::Kind::scalar;
    operand.index = named->index;
    operand.count = named->count;
    return;
  }
  const RegisterFile* file = find_row(kRegisterFiles, text.substr(0, 1));
  Text range = text.substr(1);
  const bool is_range = strip_around(range, "[", "]");
  if (!file || !starts_number(range)) unsupported("operand", text);
  const int64_t first = parse_integer(range.substr(0, range.find(':')));
  const int64_t last = is_range ? parse_integer(range.substr(range.find(':') + 1)) : first;
  if (first < 0 || last < first || last >= file->size) unsupported("operand", text);
  operand.kind = file->kind;
  operand.index = file->first + first;
  operand.count = last - first + 1;
}

Operand take_register(Line& line, Operand::Kind kind) {
  const Text text = line.take_operand();
  const Operand operand = parse_operand(text, Type::b32);
  if (operand.kind != kind) unsupported("operand", text);
  return operand;
}

}  // namespace

Operand parse_operand(Text text, Type type) {
  Operand operand;
  operand.type = type;
  if (text == "off") return operand;
  operand.extends_sign = strip_around(text, "sext(", ")");
  operand.is_negated = strip_around(text, "neg(", ")") ||
                       (!starts_number(text.substr(1)) && strip_prefix(text, "-"));
  operand.is_absolute = strip_around(text, "|", "|");
  strip_around(text, "lit(", ")");
  if (starts_number(text) || text.starts_with('-')) {
    operand.kind = Operand::Kind::constant;
    operand.constant = parse_constant(text, type);
  } else {
    parse_register(text, operand);
  }
  return operand;
}

Operand take_vector(Line& line) { return take_register(line, Operand::Kind::vector); }
Operand take_scalar(Line& line) { return take_register(line, Operand::Kind::scalar); }

}  // namespace emulator
