// Decodes and runs the scalar unit's arithmetic.

#include "isa/cdna/decode.h"

namespace emulator {
namespace {

struct ScalarAlu : Instruction, ScalarCalculation {
  void execute(Wave& wave) const override {
    notify(wave, event::ScalarCompute{{}, *this});
    bool scc = wave.scalars[kScc];
    const u64 result = compute(a.uniform(wave), b.uniform(wave), scc);
    if (saved_exec.exists()) wave.set_pair(saved_exec.index, wave.exec());
    if (out.count == 1) wave.scalars[out.index] = result;
    if (out.count == 2) wave.set_pair(out.index, result);
    wave.scalars[kScc] = scc;
  }
};

const ScalarOp* find_scalar_op(Text name) {
  if (const ScalarOp* op = find_row(scalar_ops(), name)) return op;
  const bool has_width = strip_suffix(name, "_b32") || strip_suffix(name, "_b64");
  return has_width ? find_row(scalar_ops(), name) : nullptr;
}

// Those with a constant of 16 bits, such as s_movk_i32, are named after the ordinary ones.
std::string ordinary_name(Text name) {
  if (name == "s_movk_i32") return "s_mov";
  if (name == "s_cmovk_i32") return "s_cmov";
  const size_t mark = name.find("k_");
  const bool is_short_form =
      name.starts_with("s_cmpk_") || name == "s_addk_i32" || name == "s_mulk_i32";
  return is_short_form ? std::string(name).erase(mark, 1) : std::string(name);
}

}  // namespace

Owned decode_scalar_alu(Line& line) {
  if (!line.mnemonic.starts_with("s_")) return nullptr;
  Text name = line.mnemonic;
  const bool saves_exec = strip_suffix(name, "_saveexec_b64");
  const std::string ordinary = ordinary_name(name);
  const bool has_short_constant = ordinary != name;
  auto alu = std::make_unique<ScalarAlu>();
  if (!(alu->op = find_scalar_op(ordinary))) return nullptr;

  const Text suffix = line.mnemonic.substr(line.mnemonic.size() - 3);
  const Type type = suffix == "i64" ? Type::i64 : suffix.ends_with("64") ? Type::b64 : Type::b32;
  const auto take_source = [&] {
    const Text text = line.take_operand();
    Operand source = parse_operand(text, type);
    if (source.is_vector()) unsupported("operand", text);
    if (has_short_constant && suffix == "i32") source.constant = u32(i16(source.constant));
    return source;
  };
  const auto is = [&](Text prefix) { return ordinary.starts_with(prefix); };
  if (!is("s_cmp_") && !is("s_bitcmp")) alu->out = take_scalar(line);
  const bool reads_result =
      is("s_cmov") || is("s_bitset") || (has_short_constant && (is("s_add") || is("s_mul")));
  alu->a = reads_result ? alu->out : take_source();
  if (line.operands_left()) alu->b = take_source();
  if (saves_exec) {
    alu->saved_exec = alu->out;
    alu->out = alu->b = scalar_operand(kExec, 2);
  }
  return alu;
}

}  // namespace emulator
