#include "isa/common/vector_values.h"

#include "isa/common/mode.h"

namespace emulator {
namespace {

template <typename F, typename Function>
void change_each(const u32* from, u32* to, Function change) {
  EACH_LANE(lane) store_lane<F>(change(load_lane<F>(from, lane)), to, nullptr, lane);
}

template <typename F>
void scale_and_clamp(F scale, bool clamps, u32* lanes) {
  // Adding zero turns -0 into +0, as hardware does.
  if (scale != 1) change_each<F>(lanes, lanes, [=](F value) { return value * scale + 0; });
  // A NaN fails the first test, and so becomes zero.
  if (clamps)
    change_each<F>(lanes, lanes, [](F value) { return value > 0 ? least<F>(value, 1) : 0; });
}

void round_to_halves(Rounding rounding, u32* lanes) {
  if (rounding == Rounding::nearest) {
    EACH_LANE(lane) lanes[lane] = to_half(float_of(lanes[lane]));
    return;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    const float value = float_of(lanes[lane]);
    lanes[lane] = to_half_directed(value, rounding == (value < 0 ? Rounding::down : Rounding::up));
  }
}

// Moves the result's low bits to its part of the register. The rest is kept, zero, or its sign.
void place_in_part(const Calculation& calculation, const u32* old, u32* result) {
  const auto [shift, bits] = calculation.out.part;
  const u32 field = ((1u << bits) - 1) << shift, spare = 32 - bits;
  const u32 written = calculation.out.extends_sign ? ~0u << shift : field;
  const u32 kept = calculation.keeps_rest ? ~field : 0;
  const u32 up = shift;
  EACH_LANE(lane) {
    result[lane] = (u32(i32(result[lane] << spare) >> spare) << up & written) | (old[lane] & kept);
  }
}

}  // namespace

const u32* modified(const Operand& operand, const u32* lanes, Lanes& spare) {
  if (operand.part.bits < 32) {
    const u32 up = 32 - operand.part.bits - operand.part.shift, down = 32 - operand.part.bits;
    const u32 kept = operand.extends_sign ? ~0u : ~0u >> down;
    EACH_LANE(lane) spare[lane] = i32(lanes[lane] << up) >> down & kept;
    lanes = spare;
  }
  if (operand.is_absolute || operand.is_negated) {
    const u32 sign = is_16_bit(operand.type) ? 1u << 15 : 1u << 31;
    const u32 kept = operand.is_absolute ? ~sign : ~0u, flipped = operand.is_negated ? sign : 0;
    const int top = (words_of(operand.type) - 1) * kLanes;
    if (top) EACH_LANE(lane) spare[lane] = lanes[lane];
    EACH_LANE(lane) spare[top + lane] = (lanes[top + lane] & kept) ^ flipped;
    lanes = spare;
  }
  if (operand.type != Type::f16) return lanes;
  EACH_LANE(lane) spare[lane] = bits_of(from_half(lanes[lane]));
  return spare;
}

void finish_result(const Calculation& calculation, u32 mode, Lanes& result) {
  const Type type = calculation.out.type;
  if (!is_float(type)) return;
  const bool flushes = !(denormals_of(mode, type == Type::f32) & kKeepsDenormalResults);
  // Hardware ignores `mul:2` and the like in IEEE mode, and wherever denormal results are kept.
  const float scale = flushes && !(mode & kIeeeMode) ? calculation.scale : 1;
  if (type == Type::f64) {
    scale_and_clamp<double>(scale, calculation.clamps, result);
  } else {
    scale_and_clamp<float>(scale, calculation.clamps, result);
  }
  if (flushes) flush_denormals(type, result, result);
  if (type != Type::f16) return;
  if (mode & kSaturates) {
    change_each<float>(result, result,
                       [](float a) { return Saturation{1}.limit(a, kLargestHalf); });
  }
  round_to_halves(rounding_of(mode, false), result);
}

void write_result(Wave& wave, const Calculation& calculation, Mask lanes, Lanes& result) {
  const Operand& out = calculation.out;
  if (!out.exists()) return;
  if (out.part.bits < 32) place_in_part(calculation, wave.vector(out.index), result);
  for (int word = 0; word < words_of(out.type); ++word) {
    copy_lanes(lanes, result + word * kLanes, wave.vector(out.index + word));
  }
}

void flush_denormals(Type type, const u32* from, u32* to) {
  if (type == Type::f64) return change_each<double>(from, to, [](double a) { return flushed(a); });
  const float smallest = type == Type::f16 ? kSmallestNormalHalf : Limits<float>::min();
  change_each<float>(from, to, [=](float a) { return flushed(a, smallest); });
}

}  // namespace emulator
