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

bool overwrites_address(const Outline& later, const Outline& load) {
  const auto is_replaced = [&](const Operand& part) {
    return share_a_register(later.operands.front(), part);
  };
  return later.kind == Outline::other && !later.operands.empty() &&
         std::ranges::any_of(load.operands, is_replaced);
}

// The accesses that come soon after this load, past a branch and nothing else but arithmetic.
std::vector<size_t> next_accesses(std::span<const Outline> function, size_t load,
                                  bool must_keep_address) {
  constexpr size_t kMaxSteps = 48;
  std::vector<size_t> found;
  // Each with whether a branch has led there.
  std::vector<std::pair<size_t, bool>> steps{{load + 1, false}};
  for (size_t step = 0; step < std::min(steps.size(), kMaxSteps); ++step) {
    const auto [position, has_branched] = steps[step];
    if (position == function.size()) continue;
    const Outline& next = function[position];
    if (next.kind == Outline::other || next.kind == Outline::wait || next.kind == Outline::jump) {
      if (must_keep_address && overwrites_address(next, function[load])) continue;
      if (next.target) steps.emplace_back(*next.target, true);
      if (next.kind != Outline::jump) steps.emplace_back(position + 1, has_branched || next.target);
    } else if (has_branched) {
      found.push_back(position);
    }
  }
  return found;
}

bool names_result(const Outline& instruction, const Outline& load) {
  const auto is_result = [&](const Operand& part) { return share_a_register(part, load.result); };
  return std::ranges::any_of(instruction.operands, is_result);
}

bool may_read_shared(const Outline& load) {
  return (load.kind == Outline::shared || load.kind == Outline::flat) && load.result.exists();
}

bool is_repeated(std::span<const Outline> function, size_t position) {
  const Outline& load = function[position];
  return may_read_shared(load) && !names_result(load, load) &&
         std::ranges::count(next_accesses(function, position, true), position);
}

// A comparison is what turns a vector into a scalar.
bool is_compared_at_once(std::span<const Outline> code) {
  constexpr size_t kMaxDistance = 8;
  for (const Outline& later : code.subspan(1, std::min(code.size() - 1, kMaxDistance))) {
    if (names_result(later, code.front())) return !later.operands.front().is_vector();
  }
  return false;
}

}  // namespace

Outline outline_of(Line line) {
  Outline outline{outline_kind(line.mnemonic)};
  if (outline.kind == Outline::wait) {
    outline.vmcnt = vmcnt_of(line.first_word);
    outline.lgkmcnt = line.first_word >> 8 & 0xf;
    return outline;
  }
  outline.is_compare_and_swap = contains(line.mnemonic, "_cmpswap");
  outline.is_call = line.mnemonic == "s_swappc_b64";
  outline.is_direct_load = contains(line.mnemonic, "_load_lds_") || line.take_flag("lds");
  if (!outline.is_direct_load && has_late_result(line, outline.kind))
    outline.result = take_any_operand(line);
  // Its data is in the registers that it fills.
  if (outline.result.exists() && line.mnemonic.starts_with("buffer_atomic_")) {
    outline.operands.push_back(outline.result);
  }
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
      return !part.count || std::ranges::any_of(later.operands, is_it);
    };
    if (later.is_compare_and_swap) return std::ranges::all_of(load.operands, is_named);
    if (overwrites_address(later, load)) return false;
  }
  return false;
}

size_t last_loop_with_a_call(std::span<const Outline> function) {
  size_t last_call = 0, start = 0;
  for (size_t position = 0; position < function.size(); ++position) {
    const Outline& each = function[position];
    if (each.is_call) last_call = position;
    if (each.target && *each.target <= last_call) start = std::max(start, *each.target);
  }
  return start;
}

bool polls(std::span<const Outline> function, size_t position) {
  if (!may_read_shared(function[position])) return false;
  if (is_repeated(function, position)) return true;
  // The compiler may put the first turn before the loop, with other registers.
  return is_compared_at_once(function.subspan(position)) &&
         std::ranges::any_of(next_accesses(function, position, false),
                             [&](size_t next) { return is_repeated(function, next); });
}

}  // namespace emulator
