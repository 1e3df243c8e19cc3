#include "hunt/suspects.h"

#include <algorithm>
#include <cmath>

#include "isa/common/vector_values.h"

namespace emulator::hunt {
namespace {

constexpr int kHalfWave = kLanes / 2;

struct Shift {
  Text name;
  u32 width;
  // The operand that holds the count.
  int count;
  // The operand that is shifted, if a zero there makes the count irrelevant.
  int value = -1;
};

// The compiler folds a shift into the sum, the `or` or the mask that follows it. Its own rotates
// and wide shifts use v_alignbit, which is not here.
constexpr Shift kShifts[] = {
    {"v_lshlrev_b32", 32, 0, 1}, {"v_lshrrev_b32", 32, 0, 1},  {"v_ashrrev_i32", 32, 0, 1},
    {"v_lshlrev_b64", 64, 0},    {"v_lshrrev_b64", 64, 0},     {"v_ashrrev_i64", 64, 0},
    {"v_lshl_or_b32", 32, 1, 0}, {"v_lshl_add_u32", 32, 1, 0}, {"v_add_lshl_u32", 32, 2},
    {"v_bfe_u32", 32, 1, 0},     {"v_bfe_u32", 32, 2, 0},      {"v_bfe_i32", 32, 1, 0},
    {"v_bfm_b32", 32, 0},        {"v_bfm_b32", 32, 1},         {"s_lshl_b32", 32, 1, 0},
    {"s_lshr_b32", 32, 1, 0},    {"s_ashr_i32", 32, 1, 0},     {"s_lshl_b64", 64, 1},
    {"s_lshr_b64", 64, 1},       {"s_ashr_i64", 64, 1},        {"s_bfm_b32", 32, 0},
    {"s_bfm_b64", 64, 0},        {"s_bitcmp0_b32", 32, 1, 0},  {"s_bitcmp1_b32", 32, 1, 0},
};

// `operand(index, lane)` gives the low word of an operand.
template <typename Read>
Suspicion suspect_shift(Text name, Mask lanes, Read operand) {
  Suspicion found{0, "shift"};
  for (const Shift& shift : kShifts) {
    for (const int lane : lanes_of(shift.name == name ? lanes : 0)) {
      const u32 count = operand(shift.count, lane);
      if (count < shift.width || (shift.value >= 0 && !operand(shift.value, lane))) continue;
      if (!found.lanes)
        found.detail = std::to_string(shift.width) + " " + std::to_string(i32(count));
      found.lanes |= Mask{1} << lane;
    }
  }
  return found;
}

// Halves have been widened to floats by now.
Mask nans_in(Type type, const u32* lanes) {
  if (!is_float(type)) return 0;
  Lanes is_nan;
  if (type == Type::f64) {
    EACH_LANE(lane) is_nan[lane] = std::isnan(load_lane<double>(lanes, lane));
  } else {
    EACH_LANE(lane) is_nan[lane] = std::isnan(load_lane<float>(lanes, lane));
  }
  return nonzero(is_nan);
}

}  // namespace

Values::Values(Wave& wave, const Calculation& calculation, const Dpp* dpp) {
  const emulator::Operation& operation = calculation.op->operation;
  compares = operation.result == Type::none;
  is_arithmetic = compares || is_float(operation.result);
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Operand& operand = calculation.in[index];
    if (dpp && index == 0) {
      for (int word = 0; word < words_of(operand.type); ++word) {
        dpp->permute(wave.exec(), wave.vector(operand.index + word), spare[0] + word * kLanes);
      }
      in[0] = modified(operand, spare[0], spare[0]);
    } else {
      in[index] = read_lanes(wave, operand, spare[index]);
    }
    nan_inputs[index] = nans_in(operand.type, in[index]);
  }
  // Clamping turns a NaN into zero.
  if (!is_float(operation.result) || calculation.clamps) return;
  Lanes result, flags;
  operation.compute(in, result, flags);
  nan_results = nans_in(operation.result, result);
  // A dot product and a conversion of fp8 take their floats as bits, which may be a NaN's.
  const Text name = calculation.op->name;
  if (name.starts_with("v_dot") || name.ends_with("8")) nan_inputs.fill(nan_results);
}

Mask Values::made_nans() const {
  Mask lanes = nan_results;
  for (const Mask each : nan_inputs) lanes &= ~each;
  return lanes;
}

bool is_constant_nan(u32 word, bool may_be_short) {
  constexpr u32 kFloat = 0x7fc00000, kDouble = 0x7ff80000, kShort[] = {0x7e00, 0x7fc0, 0x7fff};
  const u32 magnitude = word & 0x7fffffff;
  return magnitude == kFloat || magnitude == kDouble ||
         (may_be_short && std::ranges::count(kShort, word));
}

Suspicion suspect_calculation(const Calculation& calculation, const Values& values, Mask lanes) {
  const VectorOp& op = *calculation.op;
  if (op.needs & kFp8Fnuz) return {lanes, "fp8", std::string(op.name)};
  return suspect_shift(op.name, lanes, [&](int index, int lane) { return values.in[index][lane]; });
}

Suspicion suspect_calculation(const ScalarCalculation& calculation, const Wave& wave) {
  return suspect_shift(calculation.op->name, 1, [&](int index, int) {
    return u32((index ? calculation.b : calculation.a).uniform(wave));
  });
}

// A reduction or a scan over 32 lanes has a step of 16 lanes, and one over 64 has a step of 32 too.
LaneMarks suspect_shuffle(Clues& clues, Wave& wave, const event::LaneGather& gather) {
  const Mask exec = wave.exec();
  Mask by_16 = 0, by_32 = 0;
  for (const int lane : lanes_of(exec)) {
    const u32 source = gather.sources[lane];
    by_16 |= Mask{source == u32(lane ^ 16)} << lane;
    by_32 |= Mask{source == u32(lane ^ kHalfWave)} << lane;
  }
  LaneMarks marks{};
  const auto mark = [&](Mask lanes, Text kind) {
    // In a broadcast, one lane is that far from the source by chance.
    if (std::popcount(lanes) < 2) return;
    const Marks own = clues.add(clue_at(wave, kind));
    for (const int lane : lanes_of(lanes)) marks[lane] = own;
  };
  constexpr Mask kLow = UINT32_MAX;
  const bool has_upper_data = nonzero(wave.vector(gather.in)) & exec & ~kLow;
  mark(has_upper_data ? by_16 & kLow : 0, "shuffle-low");
  mark(by_16 & ~kLow, "shuffle-high");
  mark(by_32, "shuffle-wide");
  return marks;
}

Marks suspect_store(Clues& clues, Mask lanes, Marks first_data) {
  constexpr Mask kFirstOfEachHalf = 1 | Mask{1} << kHalfWave;
  const Clue* shuffle =
      lanes == kFirstOfEachHalf ? clues.find(first_data, "shuffle-wide") : nullptr;
  return shuffle ? clues.add({"stored-by-halves", shuffle->kernel, shuffle->stack, ""}) : Marks{};
}

Marks suspect_half_of_ballot(Clues& clues, const Wave& wave, const Instruction& comparison,
                             int index, bool is_high) {
  if (!is_high && !wave.scalars[index + 1]) return {};
  Clue clue = clue_at(wave, is_high ? "ballot-high" : "ballot-low");
  clue.stack[0] = comparison.address;
  return clues.add(std::move(clue));
}

}  // namespace emulator::hunt
