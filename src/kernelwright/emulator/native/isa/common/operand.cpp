#include "isa/common/operand.h"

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

// The floats that need no literal, as a half, a float and a double. All but 1/2π have negatives.
struct InlineFloat {
  Text name;
  uint16_t f16;
  uint32_t f32;
  uint64_t f64;
};

constexpr InlineFloat kInlineFloats[] = {
    {"0.5", 0x3800, 0x3f000000, 0x3fe0000000000000},
    {"1.0", 0x3c00, 0x3f800000, 0x3ff0000000000000},
    {"2.0", 0x4000, 0x40000000, 0x4000000000000000},
    {"4.0", 0x4400, 0x40800000, 0x4010000000000000},
    {"-0.5", 0xb800, 0xbf000000, 0xbfe0000000000000},
    {"-1.0", 0xbc00, 0xbf800000, 0xbff0000000000000},
    {"-2.0", 0xc000, 0xc0000000, 0xc000000000000000},
    {"-4.0", 0xc400, 0xc0800000, 0xc010000000000000},
    {"0.15915494", 0x3118, 0x3e22f983, 0},
    {"0.15915494309189532", 0, 0, 0x3fc45f306dc9c882},
};

bool starts_number(Text text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

uint64_t parse_constant(Text text, Type type) {
  const bool is_wide = words_of(type) == 2;
  if (const InlineFloat* known = find_row(kInlineFloats, text)) {
    if (type == Type::f16 || type == Type::f16_bits) return known->f16;
    return is_wide ? known->f64 : known->f32;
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
