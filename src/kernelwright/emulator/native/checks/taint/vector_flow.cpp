// How taint passes through vector arithmetic. Where bits matter, the operation itself is run on
// other values of the tainted ones, and what changes in its result is tainted.

#include "checks/taint/wave_taint.h"
#include "isa/common/vector_values.h"

namespace emulator::taint {
namespace {

// An operand or a result. `origins` has one entry for each lane, which is 0 if it is clean.
struct Value {
  Lanes values, bits, origins;
  Mask lanes;
};

using Operands = std::array<Value, kMaxSources>;

Mask tainted_lanes(const WaveTaint& taint, const Operand& operand) {
  Origin origin = 0;
  if (operand.is_vector()) {
    const VectorTaint* first = taint.vectors + operand.index;
    return first->lanes | (words_of(operand.type) == 2 ? first[1].lanes : 0);
  }
  const u64 bits = taint.bits_of(operand, origin);
  return operand.type == Type::mask || !bits ? bits : kAllLanes;
}

void read_registers(const WaveTaint& taint, const Operand& operand, Value& value) {
  value.bits = value.origins = {};
  Origin origin = 0;
  const u64 scalar = taint.bits_of(operand, origin);
  if (operand.type == Type::mask) {
    expand(scalar, value.bits);
    EACH_LANE(lane) value.origins[lane] = taint.scalar_origins[operand.index + lane / 32];
    return;
  }
  for (int word = 0; word < words_of(operand.type); ++word) {
    u32* bits = value.bits + word * kLanes;
    if (!operand.is_vector()) {
      broadcast(scalar >> 32 * word, bits);
      broadcast(origin, value.origins);
      continue;
    }
    const VectorTaint& vector = taint.vectors[operand.index + word];
    Lanes origins{};
    copy_lanes(vector.lanes, vector.bits, bits);
    copy_lanes(vector.lanes, vector.origins, origins);
    EACH_LANE(lane) value.origins[lane] = std::max(value.origins[lane], origins[lane]);
  }
}

void permute(const Dpp& dpp, Mask exec, Lanes& lanes) {
  const Lanes own = lanes;
  for (const int first : {0, kLanes}) dpp.permute(exec, own + first, lanes + first);
}

// The operand as the operation sees it.
void read_operand(Wave& wave, const WaveTaint& taint, const Operand& operand, const Dpp* dpp,
                  Value& value) {
  read_registers(taint, operand, value);
  const size_t bytes = words_of(operand.type) * kLanes * sizeof(u32);
  if (dpp) {
    std::memcpy(value.values, wave.vector(operand.index), bytes);
    for (Lanes* each : {&value.values, &value.bits, &value.origins}) {
      permute(*dpp, wave.exec(), *each);
    }
    modified(operand, value.values, value.values);
  } else {
    std::memmove(value.values, read_lanes(wave, operand, value.values), bytes);
  }
  modified({.type = Type::b32, .part = operand.part, .extends_sign = operand.extends_sign},
           value.bits, value.bits);
  if (is_16_bit(operand.type)) EACH_LANE(lane) value.bits[lane] &= 0xffff;
  EACH_LANE(lane) value.origins[lane] &= value.bits[lane] | value.bits[kLanes + lane] ? ~0u : 0;
  value.lanes = nonzero(value.origins);
}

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

// In a sum, or a maximum of sizes, the zero from an inactive lane changes nothing: the result is
// the other operand. A program may rely on that. The sign is left out for the sake of -0.
void doubt_harmless_zeros(const Calculation& calculation, const Operands& in, Value& result) {
  Lanes is_zero;
  EACH_LANE(lane) is_zero[lane] = rank_of(result.origins[lane]) == kZeroFromLane;
  const Mask lanes = nonzero(is_zero);
  if (!lanes) return;
  run_as_it_is(calculation, in, result.values);
  for (const int lane : lanes_of(lanes)) {
    bool is_harmless = !calculation.out.exists();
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

void compute_taint(Wave& wave, const WaveTaint& taint, const Calculation& calculation,
                   const Dpp* dpp, Value& result) {
  Operands in;
  for (int index = 0; index < calculation.source_count(); ++index) {
    read_operand(wave, taint, calculation.in[index], index ? nullptr : dpp, in[index]);
  }
  result.bits = result.origins = {};
  const Flow flow = calculation.op->flow;
  if (flow == Flow::select) return from_choice(in, result);
  if (flow == Flow::any || taint.is_strict) {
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

// Moves the result's bits to their part of the register, beside those that are kept.
void place_in_part(const Calculation& calculation, const VectorTaint& old, Value& result) {
  const auto [shift, width] = calculation.out.part;
  const u32 field = ((1u << width) - 1) << shift, spare = 32 - width;
  const u32 written = calculation.out.extends_sign ? ~0u << shift : field;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 own = u32(i32(result.bits[lane] << spare) >> spare) << shift & written;
    const u32 kept = calculation.keeps_rest ? old.bits_at(lane) & ~field : 0;
    result.bits[lane] = own | kept;
    result.origins[lane] = std::max(own ? result.origins[lane] : 0, kept ? old.origins[lane] : 0);
  }
}

void write_taint(WaveTaint& taint, const Calculation& calculation, Mask lanes, Value& result) {
  const Operand& out = calculation.out;
  if (is_16_bit(out.type)) EACH_LANE(lane) result.bits[lane] &= 0xffff;
  if (out.part.bits < 32) place_in_part(calculation, taint.vectors[out.index], result);
  for (int word = 0; word < words_of(out.type); ++word) {
    VectorTaint& vector = taint.vectors[out.index + word];
    u32* bits = result.bits + word * kLanes;
    if (taint.is_strict) EACH_LANE(lane) bits[lane] = bits[lane] ? ~0u : 0;
    copy_lanes(lanes, bits, vector.bits);
    copy_lanes(lanes, result.origins, vector.origins);
    vector.lanes = (vector.lanes & ~lanes) | (nonzero(bits) & lanes);
  }
}

// `result` is null if it is clean.
void write_flags(Wave& wave, WaveTaint& taint, const event::VectorCompute& compute,
                 const Value* result) {
  const Mask tainted = result ? nonzero(result->bits) & compute.lanes : 0;
  Origin origins[2] = {};
  for (const int lane : lanes_of(tainted)) {
    origins[lane / 32] = std::max(origins[lane / 32], result->origins[lane]);
  }
  for (int word = 0; word < compute.alu.flags.count; ++word) {
    taint.set(scalar_operand(compute.alu.flags.index + word), u32(tainted >> 32 * word),
              origins[word]);
  }
  if (!compute.alu.sets_exec) return;
  taint.set_exec(wave, scalar_operand(kExec, 2), tainted, std::max(origins[0], origins[1]), 0);
}

bool reads_taint(const WaveTaint& taint, const event::VectorCompute& compute) {
  Mask lanes = 0;
  for (const Calculation& each : compute.calculations) {
    for (int index = 0; index < each.source_count(); ++index) {
      lanes |= tainted_lanes(taint, each.in[index]);
    }
    if (each.keeps_rest) lanes |= tainted_lanes(taint, each.out);
  }
  return lanes & (compute.alu.dpp ? kAllLanes : compute.lanes);
}

}  // namespace

void WaveTaint::on(Wave& wave, const event::VectorCompute& compute) {
  const bool is_tainted = reads_taint(*this, compute);
  Value results[2];
  for (size_t half = 0; is_tainted && half < compute.calculations.size(); ++half) {
    compute_taint(wave, *this, compute.calculations[half], compute.alu.dpp.get(), results[half]);
  }
  if (compute.alu.flags.exists()) write_flags(wave, *this, compute, is_tainted ? results : nullptr);
  for (size_t half = 0; half < compute.calculations.size(); ++half) {
    const Calculation& calculation = compute.calculations[half];
    if (!calculation.out.exists()) continue;
    // Accumulator registers are where the compiler spills first.
    const Operand& source = calculation.in[0];
    const bool restores = source.is_vector() && source.index >= kFirstAccumulator;
    for (int word = 0; word < words_of(calculation.out.type); ++word) {
      if (!is_tainted) vectors[calculation.out.index + word].lanes &= ~compute.lanes;
      note_assignment(calculation.out.index + word, restores);
    }
    if (is_tainted) write_taint(*this, calculation, compute.lanes, results[half]);
  }
}

}  // namespace emulator::taint
