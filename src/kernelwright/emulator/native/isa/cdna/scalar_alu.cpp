// Decodes and runs the scalar unit's arithmetic.

#include "engine/stop.h"
#include "isa/cdna/families.h"
#include "isa/common/operand.h"
#include "isa/common/scalar_ops.h"

namespace emulator {
namespace {

struct ScalarAlu : Instruction {
  void execute(Wave& wave) const override {
    if (wave.taint) [[unlikely]]
      spread_taint(wave);
    bool scc = wave.scalars[kScc];
    const u64 result = compute(a.uniform(wave), b.uniform(wave), scc);
    if (saved_exec.exists()) wave.set_pair(saved_exec.index, wave.exec());
    if (out.count == 1) wave.scalars[out.index] = result;
    if (out.count == 2) wave.set_pair(out.index, result);
    wave.scalars[kScc] = scc;
  }

  u64 compute(u64 first, u64 second, bool& scc) const {
    u64 result = op->compute(first, second, scc);
    if (out.count == 1) result = u32(result);
    if (op->traits & ScalarOp::tests_result) scc = result != 0;
    return result;
  }

  void spread_taint(Wave& wave) const;

  const ScalarOp* op;
  Operand out, a, b;
  // For s_and_saveexec_b64 and its kin, whose `out` is EXEC.
  Operand saved_exec;
};

u64 tainted_bits(const Taint& taint, const Operand& operand, Origin& origin) {
  u64 bits = 0;
  for (int word = 0; operand.is_scalar() && word < operand.count; ++word) {
    const u64 word_bits = taint.scalar_bits[operand.index + word];
    if (word_bits) origin = taint.scalar_origins[operand.index + word];
    bits |= word_bits << 32 * word;
  }
  return bits;
}

void set_taint(Taint& taint, const Operand& operand, u64 bits, Origin origin) {
  for (int word = 0; word < operand.count; ++word) {
    taint.scalar_bits[operand.index + word] = bits >> 32 * word;
    taint.scalar_origins[operand.index + word] = origin;
  }
}

void ScalarAlu::spread_taint(Wave& wave) const {
  static const Operand scc_register = parse_operand("src_scc", Type::b32);
  Taint& taint = *wave.taint;
  Origin origin = 0;
  const u64 a_bits = tainted_bits(taint, a, origin), b_bits = tainted_bits(taint, b, origin);
  const bool is_scc_tainted =
      op->traits & ScalarOp::reads_scc && tainted_bits(taint, scc_register, origin);
  u64 bits = origin ? ~u64{0} : 0;
  bool taints_scc = origin;
  if (origin && op->traits & ScalarOp::bitwise) {
    // A bit is tainted if it changes when tainted inputs are flipped. So masking one off clears it.
    const auto flipped = [&](int flips) {
      bool scc = wave.scalars[kScc] ^ (is_scc_tainted && flips & 4);
      return compute(a.uniform(wave) ^ (flips & 1 ? a_bits : 0),
                     b.uniform(wave) ^ (flips & 2 ? b_bits : 0), scc);
    };
    bits = 0;
    for (int flips = 1; flips < 8; ++flips) bits |= flipped(flips) ^ flipped(0);
    taints_scc = bits && !(flipped(0) & ~bits);
  }
  if (bits && out.is_scalar() && out.index / 2 == kExec / 2) {
    stop_for_taint(wave, first_lane(bits) + 32 * (out.index - kExec), origin, "a branch");
  }
  set_taint(taint, saved_exec, 0, 0);
  set_taint(taint, out, bits, origin);
  if (op->traits & (ScalarOp::tests_result | ScalarOp::writes_scc)) {
    set_taint(taint, scc_register, taints_scc, origin);
  }
}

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
    Operand source = parse_operand(line.take_operand(), type);
    if (source.is_vector()) throw NotUnderstood{};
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
    alu->out = alu->b = parse_operand("exec", Type::b64);
  }
  return alu;
}

}  // namespace emulator
