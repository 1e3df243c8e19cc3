#include "checks/taint/operation_flow.h"

#include <algorithm>

namespace emulator::taint {
namespace {

// Runs the operation with the tainted bits of each operand taken from `fill(operand, place)`.
// The result of a comparison is 0 or 1.
template <typename Fill>
void run(const Calculation& calculation, const Operands& in, Lanes& out, Fill fill) {
  Lanes changed[kMaxSources], flags;
  Sources sources;
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Value& value = in[index];
    sources[index] = value.lanes ? changed[index] : value.values;
    for (int at = 0; value.lanes && at < 2 * kLanes; ++at) {
      changed[index][at] =
          (value.values[at] & ~value.bits[at]) | (fill(index, at) & value.bits[at]);
    }
  }
  const Operation& operation = calculation.op->operation;
  out = {};
  operation.compute(sources, out, operation.result == Type::none ? out : flags);
}

void run_as_it_is(const Calculation& calculation, const Operands& in, Lanes& out) {
  run(calculation, in, out, [&](int index, int at) { return in[index].values[at]; });
}

void merge_origins(Value& result, const Value& operand) {
  EACH_LANE(lane) result.origins[lane] = std::max(result.origins[lane], operand.origins[lane]);
}

void from_any(const Calculation& calculation, const Operands& in, Value& result) {
  for (int index = 0; index < calculation.source_count(); ++index) merge_origins(result, in[index]);
  EACH_LANE(lane) result.bits[lane] = result.bits[kLanes + lane] = result.origins[lane] ? ~0u : 0;
}

// An operand gives its origin only to lanes in which it makes a difference.
void from_flips(const Calculation& calculation, const Operands& in, Value& result) {
  int tainted = 0;
  for (int index = 0; index < calculation.source_count(); ++index) {
    tainted |= (in[index].lanes != 0) << index;
  }
  Lanes other;
  run_as_it_is(calculation, in, result.values);
  for (int flips = 1; flips <= tainted; ++flips) {
    if (flips & ~tainted) continue;
    run(calculation, in, other,
        [&](int index, int at) { return in[index].values[at] ^ -u32(flips >> index & 1); });
    const bool is_one = std::has_single_bit(u32(flips));
    for (int lane = 0; lane < kLanes; ++lane) {
      const u32 low = other[lane] ^ result.values[lane];
      const u32 high = other[kLanes + lane] ^ result.values[kLanes + lane];
      if (!(low | high)) continue;
      for (const int index : lanes_of(is_one || !result.origins[lane] ? flips : 0)) {
        result.origins[lane] = std::max(result.origins[lane], in[index].origins[lane]);
      }
      result.bits[lane] |= low;
      result.bits[kLanes + lane] |= high;
    }
  }
}

// A comparison of integers is clean if it comes out the same for the extremes of both operands,
// with and without a sign, and for their nearest values.
void from_extremes(const Calculation& calculation, const Operands& in, Value& result) {
  const Type type = calculation.in[0].type;
  const int top = (words_of(type) - 1) * kLanes;
  const u32 sign = is_16_bit(type) ? 1u << 15 : 1u << 31;
  Lanes other;
  run_as_it_is(calculation, in, result.values);
  const auto compare_with = [&](auto fill) {
    run(calculation, in, other, fill);
    EACH_LANE(lane) result.bits[lane] |= other[lane] != result.values[lane] ? ~0u : 0;
  };
  for (const int greater : {0, 1}) {
    for (const u32 flip : {0u, sign}) {
      compare_with([&](int index, int at) { return -u32(index == greater) ^ (at >= top) * flip; });
    }
  }
  compare_with(
      [&](int index, int at) { return in[1 - index].values[at] & ~in[1 - index].bits[at]; });
  merge_origins(result, in[0]);
  merge_origins(result, in[1]);
  EACH_LANE(lane) {
    if ((in[0].origins[lane] | in[1].origins[lane]) & kSwapped) result.bits[lane] = 0;
  }
}

void from_choice(const Operands& in, Value& result) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const Value& chosen = in[in[2].values[lane] ? 1 : 0];
    const u32 either =
        (in[0].values[lane] ^ in[1].values[lane]) | in[0].bits[lane] | in[1].bits[lane];
    const Origin choice = in[2].origins[lane];
    result.bits[lane] = choice ? either : chosen.bits[lane];
    result.origins[lane] = std::max(choice ? choice | kComputed : 0, chosen.origins[lane]);
  }
}

// Each unit of this many bits becomes tainted as a whole.
void widen(Value& result, int unit) {
  for (int shift = 0; shift < 32; shift += unit) {
    const u32 field = ~0u >> (32 - unit) << shift;
    for (u32& bits : result.bits.words) bits |= bits & field ? field : 0;
  }
}

void carry_upwards(Value& result) {
  EACH_LANE(lane) {
    u32 &low = result.bits[lane], &high = result.bits[kLanes + lane];
    high = low ? ~0u : high | -high;
    low |= -low;
  }
}

// The compiler fuses a sum with the product or the sum before it.
bool is_fused_addend(const Calculation& calculation, int index) {
  constexpr Text kAddThird[] = {"v_fma_", "v_mad_", "v_dot", "v_lshl_add_"};
  const Text name = calculation.op->name;
  if (name == "v_add3_u32" || name == "v_or3_b32") return true;
  return index == 2 &&
         std::ranges::any_of(kAddThird, [&](Text each) { return name.starts_with(each); });
}

// Whether all that inactive lanes gave is a 0 that is added to something else.
bool only_adds_zeros(const Calculation& calculation, const Operands& in, int lane) {
  bool has_other = false;
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Operand& operand = calculation.in[index];
    const int top = (words_of(operand.type) - 1) * kLanes + lane;
    if (rank_of(in[index].origins[lane]) != kZeroFromLane) {
      has_other |= operand.is_vector();
    } else if (!is_fused_addend(calculation, index) || in[index].values[top]) {
      return false;
    }
  }
  return has_other;
}

// In a sum, or a maximum of sizes, the zero from an inactive lane changes nothing: the result is
// the other operand. A program may rely on that. The sign is left out for the sake of -0.
void doubt_harmless_zeros(const Calculation& calculation, const Operands& in, Value& result) {
  Lanes is_zero;
  EACH_LANE(lane) is_zero[lane] = rank_of(result.origins[lane]) == kZeroFromLane;
  const Mask lanes = nonzero(is_zero);
  if (!lanes) return;
  run_as_it_is(calculation, in, result.values);
  for (const int lane : lanes_of(lanes)) {
    bool is_harmless = !calculation.out.exists() || only_adds_zeros(calculation, in, lane);
    for (int index = 0; index < calculation.source_count(); ++index) {
      const Operand& operand = calculation.in[index];
      if (!operand.is_vector() || rank_of(in[index].origins[lane]) == kZeroFromLane) continue;
      const int top = (words_of(operand.type) - 1) * kLanes + lane;
      const u32 difference = in[index].values[top] ^ result.values[top];
      is_harmless |=
          !(difference << (is_16_bit(operand.type) && operand.type != Type::f16 ? 16 : 1));
    }
    if (is_harmless) result.origins[lane] = (result.origins[lane] & ~kRankBits) | kDoubtful;
  }
}

}  // namespace

void follow_operation(const Calculation& calculation, const Operands& in, bool is_strict,
                      Value& result) {
  result.bits = result.origins = {};
  const Flow flow = calculation.op->flow;
  if (flow == Flow::select) return from_choice(in, result);
  if (flow == Flow::any || is_strict) {
    from_any(calculation, in, result);
  } else if (flow == Flow::order) {
    from_extremes(calculation, in, result);
  } else {
    from_flips(calculation, in, result);
    if (flow == Flow::carries) carry_upwards(result);
    if (flow == Flow::bytes) widen(result, 8);
    if (flow == Flow::halves) widen(result, 16);
    if (flow == Flow::words) widen(result, 32);
  }
  if (flow != Flow::bits) EACH_LANE(lane) result.origins[lane] |= kComputed;
  doubt_harmless_zeros(calculation, in, result);
}

}  // namespace emulator::taint
