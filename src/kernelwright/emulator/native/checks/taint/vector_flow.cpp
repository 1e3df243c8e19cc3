// How taint passes from registers into vector arithmetic, and back.

#include "checks/taint/operation_flow.h"
#include "checks/taint/wave_taint.h"
#include "isa/common/vector_values.h"

namespace emulator::taint {
namespace {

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

void compute_taint(Wave& wave, const WaveTaint& taint, const Calculation& calculation,
                   const Dpp* dpp, Value& result) {
  Operands in;
  for (int index = 0; index < calculation.source_count(); ++index) {
    read_operand(wave, taint, calculation.in[index], index ? nullptr : dpp, in[index]);
  }
  follow_operation(calculation, in, taint.is_strict, result);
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
