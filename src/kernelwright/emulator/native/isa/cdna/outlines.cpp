// Reads a line's outline from its text alone, so that it needs nothing of each family.

#include <algorithm>

#include "isa/cdna/address.h"
#include "isa/common/outline.h"

namespace emulator {
namespace {

bool contains(Text text, Text part) { return text.find(part) != text.npos; }

Outline::Kind outline_kind(Text name) {
  if (const std::optional<Encoding> encoding = strip_encoding(name)) {
    if (encoding == Encoding::ds) return Outline::shared;
    return encoding == Encoding::flat ? Outline::flat : Outline::vector_memory;
  }
  if (name.starts_with("s_load_") || name.starts_with("s_mem")) return Outline::scalar_memory;
  if (name == "s_waitcnt") return Outline::wait;
  if (name == "s_barrier") return Outline::barrier;
  if (name == "s_branch") return Outline::jump;
  const bool leaves =
      name == "s_swappc_b64" || name == "s_setpc_b64" || name == "s_trap" || name == "s_endpgm";
  return leaves ? Outline::leave : Outline::other;
}

bool has_late_result(Line& line, Outline::Kind kind) {
  const Text name = line.mnemonic;
  if (kind == Outline::shared) {
    return contains(name, "_read") || contains(name, "_rtn") || contains(name, "permute") ||
           contains(name, "swizzle");
  }
  if (contains(name, "_atomic_")) return line.take_flag("glc") || line.take_flag("sc0");
  return kind == Outline::scalar_memory || contains(name, "_load_");
}

Operand take_any_operand(Line& line) try {
  return parse_operand(line.take_operand(), Type::b64);
} catch (const Refusal&) {
  // Such as hwreg(...), which no load fills.
  return {};
}

}  // namespace

Outline outline_of(Line line) {
  Outline outline{outline_kind(line.mnemonic)};
  if (outline.kind == Outline::wait) {
    outline.vmcnt = (line.first_word & 0xf) | (line.first_word >> 14 & 3) << 4;
    outline.lgkmcnt = line.first_word >> 8 & 0xf;
    return outline;
  }
  outline.is_compare_and_swap = contains(line.mnemonic, "_cmpswap");
  if (has_late_result(line, outline.kind)) outline.result = take_any_operand(line);
  while (line.operands_left()) outline.operands.push_back(take_any_operand(line));
  return outline;
}

bool starts_atomic_loop(std::span<const Outline> code) {
  constexpr size_t kMaxDistance = 100;
  const Outline& load = code.front();
  if (!load.result.is_vector()) return false;
  for (const Outline& later : code.subspan(1, std::min(code.size() - 1, kMaxDistance))) {
    const auto is_named = [&](const Operand& part) {
      const auto is_it = [&](const Operand& each) { return share_a_register(each, part); };
      return !part.exists() || std::ranges::any_of(later.operands, is_it);
    };
    if (later.is_compare_and_swap) return std::ranges::all_of(load.operands, is_named);
    const auto is_replaced = [&](const Operand& part) {
      return later.kind == Outline::other && !later.operands.empty() &&
             share_a_register(later.operands.front(), part);
    };
    if (std::ranges::any_of(load.operands, is_replaced)) return false;
  }
  return false;
}

}  // namespace emulator
