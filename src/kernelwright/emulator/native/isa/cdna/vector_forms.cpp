// Decodes vector instructions: the order of their operands, and their modifiers.

#include <algorithm>
#include <unordered_map>

#include "isa/cdna/decode.h"
#include "isa/common/relations.h"
#include "isa/common/vector_alu.h"

namespace emulator {
namespace {

struct NamedPart {
  Text name;
  Part part;
};

constexpr NamedPart kParts[] = {
    {"BYTE_0", {0, 8}},   {"BYTE_1", {8, 8}},    {"BYTE_2", {16, 8}}, {"BYTE_3", {24, 8}},
    {"WORD_0", kLowHalf}, {"WORD_1", kHighHalf}, {"DWORD", {}},
};

struct Alias {
  Text name;
  Text row;
  // Whether the result's register is also the last operand.
  bool accumulates = false;
  uint32_t needs = 0;
};

// The forms with a literal (-ak and -mk) print their operands in the usual order.
constexpr Alias kAliases[] = {
    {"v_fmac_f32", "v_fma_f32", true},
    {"v_fmac_f64", "v_fma_f64", true},
    {"v_fmaak_f32", "v_fma_f32", false, kCdna3},
    {"v_fmamk_f32", "v_fma_f32", false, kCdna3},
    {"v_mac_f32", "v_mad_f32", true},
    {"v_madak_f32", "v_mad_f32"},
    {"v_madmk_f32", "v_mad_f32"},
    {"v_mac_f16", "v_mad_f16", true},
    {"v_madak_f16", "v_mad_f16"},
    {"v_madmk_f16", "v_mad_f16"},
    {"v_mad_legacy_f16", "v_mad_f16"},
    {"v_mad_legacy_u16", "v_mad_u16"},
    {"v_mad_legacy_i16", "v_mad_i16"},
    {"v_fma_legacy_f16", "v_fma_f16"},
    {"v_div_fixup_legacy_f16", "v_div_fixup_f16"},
    {"v_dot2c_f32_f16", "v_dot2_f32_f16", true},
    {"v_dot2c_f32_bf16", "v_dot2_f32_bf16", true},
    {"v_dot2c_i32_i16", "v_dot2_i32_i16", true},
    {"v_dot4c_i32_i8", "v_dot4_i32_i8", true},
    {"v_dot8c_i32_i4", "v_dot8_i32_i4", true},
};

// A 16-bit result of these leaves the other half of its register alone. Older instructions zero
// it, and the compiler relies on both.
constexpr Text kKeepingPrefixes[] = {
    "v_mad_f16", "v_mad_u16", "v_mad_i16",  "v_fma_f16", "v_div_fixup_f16",
    "v_add_i16", "v_sub_i16", "v_min3",     "v_max3",    "v_med3",
    "v_bitop3",  "v_cvt_pk_", "v_ashr_pk_",
};

const VectorOp* find_op(const Line& line, Text name) {
  static const auto& rows = *new auto([] {
    std::unordered_map<Text, std::vector<VectorOp>> all;
    for (const auto family : {integer_ops, short_ops, bit_ops, float_ops, division_ops,
                              transcendental_ops, conversion_ops, fp8_ops, dot_ops, compare_ops}) {
      for (const VectorOp& op : family()) all[op.name].push_back(op);
    }
    return all;
  }());
  const auto found = rows.find(name);
  return found == rows.end() ? nullptr : line.find(found->second, name);
}

// With `clamps`, an integer instruction has a saturating row of its own.
const VectorOp& required_op(const Line& line, Text name, bool clamps) {
  const VectorOp* op = find_op(line, name);
  if (!op) throw Refusal{kNotImplemented};
  if (clamps && !is_float(op->operation.result)) op = find_op(line, std::string(name) + " clamp");
  if (!op) unsupported("modifier", "clamp");
  return *op;
}

bool takes_saturation(const Operation& operation) {
  return std::ranges::count(operation.sources, Type::saturation);
}

// `implied` is the last operand, for an instruction that does not print it.
Calculation take_calculation(Line& line, VectorAlu& alu, Text row, Operand implied = {},
                             bool accumulates = false) {
  Calculation calculation;
  const bool clamps = line.take_flag("clamp");
  calculation.op = &required_op(line, row, clamps);
  const Operation& operation = calculation.op->operation;
  calculation.clamps = clamps && is_float(operation.result);
  if (operation.result != Type::none) {
    calculation.out = take_vector(line);
    calculation.out.type = operation.result;
  }
  if (operation.has_flag) alu.flags = take_scalar(line);
  if (accumulates) implied = calculation.out;
  if (takes_saturation(operation)) implied = scalar_operand(kSaturation);
  for (int index = 0; index < operation.source_count; ++index) {
    const bool is_implied = implied.exists() && index == operation.source_count - 1;
    Operand& source = calculation.in[index];
    source = is_implied ? implied : parse_operand(line.take_operand(), operation.sources[index]);
    // What an inline float stands for in a pair of halves is not documented.
    if (row.starts_with("v_dot2_f32") && index < 2 && source.constant && line.encoding != "e32") {
      throw Refusal{"a constant for a pair of halves is not supported"};
    }
  }
  if (is_float(operation.result)) {
    calculation.scale = float(line.take_number("mul", 1)) / line.take_number("div", 1);
  }
  return calculation;
}

void take_part(Line& line, Text modifier, Part& part) {
  if (const std::optional<Text> name = line.take_modifier(modifier)) {
    const NamedPart* named = find_row(kParts, *name);
    if (!named) unsupported("modifier", modifier);
    part = named->part;
  }
}

// SDWA names a byte or half for each operand and for the result.
void take_parts(Line& line, Calculation& calculation) {
  take_part(line, "src0_sel", calculation.in[0].part);
  take_part(line, "src1_sel", calculation.in[1].part);
  take_part(line, "dst_sel", calculation.out.part);
  const std::optional<Text> rest = line.take_modifier("dst_unused");
  calculation.keeps_rest = rest == "UNUSED_PRESERVE";
  calculation.out.extends_sign = rest == "UNUSED_SEXT";
}

// op_sel has a bit for each printed operand, and then one for the result.
void take_halves(Line& line, Calculation& calculation) {
  const u32 high = line.take_list("op_sel");
  const int count =
      least(calculation.source_count() - takes_saturation(calculation.op->operation), 3);
  for (int index = 0; index < count; ++index) {
    if (!(high >> index & 1)) continue;
    if (!is_16_bit(calculation.in[index].type)) unsupported("modifier", "op_sel");
    calculation.in[index].part = kHighHalf;
  }
  calculation.keeps_rest =
      is_16_bit(calculation.out.type) && std::ranges::any_of(kKeepingPrefixes, [&](Text prefix) {
        return line.mnemonic.starts_with(prefix);
      });
  if (calculation.keeps_rest) {
    calculation.out.part = high >> count ? kHighHalf : kLowHalf;
  } else if (high >> count) {
    unsupported("modifier", "op_sel");
  }
}

VectorAlu decode_ordinary(Line& line, Text row, Operand implied, bool accumulates) {
  VectorAlu alu;
  Calculation calculation = take_calculation(line, alu, row, implied, accumulates);
  line.encoding == "sdwa" ? take_parts(line, calculation) : take_halves(line, calculation);
  if (line.encoding == "dpp") alu.dpp = std::make_unique<Dpp>(line);
  alu.calculations = {calculation};
  return alu;
}

// v_cmp_lt_f32 is the row v_cmp_f32 with the test `lt`. v_cmpx_lt_f32 sets EXEC too.
VectorAlu decode_comparison(Line& line) {
  const Text name = line.mnemonic.substr(line.mnemonic.find('_', 2) + 1);
  const size_t split = name.find('_');
  const Test* test = find_row(kTests, name.substr(0, split));
  const std::string row = "v_cmp_" + std::string(test ? name.substr(split + 1) : name);
  VectorAlu alu =
      decode_ordinary(line, row, test ? constant_operand(test->relations) : Operand{}, false);
  alu.sets_exec = line.mnemonic.starts_with("v_cmpx_");
  return alu;
}

// A pair of floats is two registers. A constant fills only the first.
void choose_half(Operand& operand, bool is_high) {
  if (is_16_bit(operand.type)) {
    operand.part = is_high ? kHighHalf : kLowHalf;
  } else if (operand.kind == Operand::Kind::constant) {
    if (is_high)
      operand.constant = i32(operand.constant) >= -16 && i32(operand.constant) < 0 ? ~0u : 0;
  } else {
    operand.index += is_high;
    operand.count = 1;
  }
}

// v_pk_add_f16 is v_add_f16 on each half, and op_sel and op_sel_hi say which halves each reads.
VectorAlu decode_packed(Line& line) {
  VectorAlu alu;
  const bool accumulates = line.mnemonic == "v_pk_fmac_f16";
  const bool is_move = line.mnemonic == "v_pk_mov_b32";
  const std::string row = accumulates ? "v_fma_f16" : "v_" + std::string(line.mnemonic.substr(5));
  const Calculation whole = take_calculation(line, alu, row, {}, accumulates);
  u32 choices[] = {line.take_list("op_sel"), line.take_list("op_sel_hi", 7)};
  const u32 negations[] = {line.take_list("neg_lo"), line.take_list("neg_hi")};
  if (negations[0] | negations[1] && !is_float(whole.out.type))
    unsupported("modifier", negations[0] ? "neg_lo" : "neg_hi");
  alu.calculations = {whole, whole};
  if (is_move) {
    // Its low half comes from the first operand, and its high half from the second.
    alu.calculations[1].in[0] = parse_operand(line.take_operand(), Type::b32);
    choices[1] = choices[0] >> 1;
  }
  for (int half = 0; half < 2; ++half) {
    Calculation& calculation = alu.calculations[half];
    for (int index = 0; index < calculation.source_count(); ++index) {
      choose_half(calculation.in[index], choices[half] >> index & 1);
      calculation.in[index].is_negated = negations[half] >> index & 1;
    }
    choose_half(calculation.out, half);
    calculation.keeps_rest = is_16_bit(calculation.out.type);
  }
  return alu;
}

// A float's fused multiply-add, for which op_sel_hi says which operands are halves.
VectorAlu decode_mixed(Line& line) {
  Calculation calculation;
  calculation.op = &required_op(line, "v_fma_f32", false);
  calculation.clamps = line.take_flag("clamp");
  calculation.out = take_vector(line);
  calculation.keeps_rest = line.mnemonic != "v_fma_mix_f32";
  calculation.out.type = calculation.keeps_rest ? Type::f16 : Type::f32;
  if (calculation.keeps_rest) choose_half(calculation.out, line.mnemonic == "v_fma_mixhi_f16");
  const u32 high = line.take_list("op_sel"), halves = line.take_list("op_sel_hi");
  for (int index = 0; index < 3; ++index) {
    const bool is_half = halves >> index & 1;
    calculation.in[index] = parse_operand(line.take_operand(), is_half ? Type::f16 : Type::f32);
    if (is_half) choose_half(calculation.in[index], high >> index & 1);
  }
  VectorAlu alu;
  alu.calculations = {calculation};
  return alu;
}

// Small floats fill only a byte or a half of their register, and two bits of op_sel say which.
// `type` is as the mnemonic spells it.
Part part_for(Text type, int count, u32 byte, bool is_high) {
  const int bits = count * parse_integer(type.substr(type.find_first_of("0123456789")));
  if (bits == 8) return {u8(8 * byte), 8};
  return bits > 16 ? Part{} : is_high ? kHighHalf : kLowHalf;
}

// v_cvt_scalef32_TO_FROM, with pk_ for two numbers.
VectorAlu decode_scaled(Line& line, Text types) {
  VectorAlu alu;
  Calculation calculation = take_calculation(line, alu, line.mnemonic);
  // The text has fewer bits than the word, and which they are depends on the instruction.
  line.take_modifier("op_sel");
  const u32 bits = line.first_word >> 11 & 0xf;
  const int count = strip_prefix(types, "pk_") ? 2 : 1;
  const size_t split = types.find('_');
  calculation.in[0].part = part_for(types.substr(split + 1), count, bits & 3, bits & 1);
  calculation.out.part = part_for(types.substr(0, split), count, bits >> 2, bits >> 3);
  calculation.keeps_rest = calculation.out.part.bits < 32;
  alu.calculations = {calculation};
  return alu;
}

}  // namespace

Owned decode_vector_alu(Line& line) {
  const Text name = line.mnemonic;
  if (!name.starts_with("v_")) return nullptr;
  if (name.starts_with("v_cmp")) return instruction_for(decode_comparison(line));
  if (name.starts_with("v_pk_")) return instruction_for(decode_packed(line));
  if (name.starts_with("v_fma_mix")) return instruction_for(decode_mixed(line));
  if (Text types = name; strip_prefix(types, "v_cvt_scalef32_")) {
    return instruction_for(decode_scaled(line, types));
  }
  Operand implied;
  if (name.starts_with("v_div_fmas")) implied = parse_operand("vcc", Type::mask);
  if (name.starts_with("v_bitop3")) implied = constant_operand(line.take_number("bitop3"));
  const Alias* alias = line.find(kAliases, name);
  return instruction_for(
      decode_ordinary(line, alias ? alias->row : name, implied, alias && alias->accumulates));
}

}  // namespace emulator
