#include "isa/cdna/vector_names.h"

#include <string>
#include <unordered_map>

namespace emulator {
namespace {

struct Alias {
  Text name;
  Spelling spelling;
};

// The forms with a literal (-ak and -mk) print their operands in the usual order.
constexpr Alias kAliases[] = {
    {"v_fmac_f32", {"v_fma_f32", true}},
    {"v_fmac_f64", {"v_fma_f64", true}},
    {"v_fmaak_f32", {"v_fma_f32"}},
    {"v_fmamk_f32", {"v_fma_f32"}},
    {"v_mac_f32", {"v_mad_f32", true}},
    {"v_madak_f32", {"v_mad_f32"}},
    {"v_madmk_f32", {"v_mad_f32"}},
    {"v_mac_f16", {"v_mad_f16", true}},
    {"v_madak_f16", {"v_mad_f16"}},
    {"v_madmk_f16", {"v_mad_f16"}},
    {"v_mad_legacy_f16", {"v_mad_f16"}},
    {"v_mad_legacy_u16", {"v_mad_u16"}},
    {"v_mad_legacy_i16", {"v_mad_i16"}},
    {"v_fma_legacy_f16", {"v_fma_f16"}},
    {"v_div_fixup_legacy_f16", {"v_div_fixup_f16"}},
    {"v_dot2c_f32_f16", {"v_dot2_f32_f16", true}},
    {"v_dot2c_f32_bf16", {"v_dot2_f32_bf16", true}},
    {"v_dot2c_i32_i16", {"v_dot2_i32_i16", true}},
    {"v_dot4c_i32_i8", {"v_dot4_i32_i8", true}},
    {"v_dot8c_i32_i4", {"v_dot8_i32_i4", true}},
};

constexpr Text kKeepingPrefixes[] = {
    "v_mad_f16", "v_mad_u16", "v_mad_i16",  "v_fma_f16", "v_div_fixup_f16",
    "v_add_i16", "v_sub_i16", "v_min3",     "v_max3",    "v_med3",
    "v_bitop3",  "v_cvt_pk_", "v_ashr_pk_",
};

const VectorOp* find_op(Text name) {
  static const auto& rows = *new auto([] {
    std::unordered_map<Text, const VectorOp*> all;
    for (const auto family : {integer_ops, short_ops, bit_ops, float_ops, division_ops,
                              transcendental_ops, conversion_ops, fp8_ops, dot_ops, compare_ops}) {
      for (const VectorOp& op : family()) all[op.name] = &op;
    }
    return all;
  }());
  const auto found = rows.find(name);
  return found == rows.end() ? nullptr : found->second;
}

}  // namespace

const VectorOp* find_vector_op(Text name, bool clamps) {
  const VectorOp* op = find_op(name);
  if (!op || !clamps || is_float(op->operation.result)) return op;
  return find_op(std::string(name) + " clamp");
}

Spelling spelling_of(Text mnemonic) {
  const Alias* alias = find_row(kAliases, mnemonic);
  return alias ? alias->spelling : Spelling{mnemonic};
}

bool keeps_other_half(Text mnemonic) {
  for (const Text prefix : kKeepingPrefixes) {
    if (mnemonic.starts_with(prefix)) return true;
  }
  return false;
}

}  // namespace emulator
