// Turns a function of one lane's values into an operation on all 64. Its parameters' types say
// how the operands are read, so a row of a table is just a name and a lambda.
#pragma once

#include <span>

#include "isa/common/floats.h"
#include "isa/common/operand.h"

namespace emulator {

constexpr int kMaxSources = 4;
using Sources = std::array<const u32*, kMaxSources>;

// A half, held as a float. A float has enough bits that rounding a sum or product twice is exact.
struct Half {
  Half(float value) : value(value) {}
  operator float() const { return value; }
  float value;
};

struct HalfBits {
  u16 bits;
};

// A 64-bit integer as its two registers hold it. Address arithmetic is several times as fast on
// these as on u64, whose halves have to be interleaved and parted again.
struct Pair {
  u32 low;
  u32 high;
};

// The last parameter of a conversion that follows the mode kSaturates.
struct Saturation {
  // An infinity stays one.
  float limit(float value, float largest) const {
    const float size = std::abs(value);
    const bool is_limited = bool(is_on) & (size > largest) & (size <= Limits<float>::max());
    return choose(is_limited, std::copysign(largest, value), value);
  }
  u16 half(float value) const { return to_half(limit(value, kLargestHalf)); }
  u16 bfloat(float value) const { return to_bfloat(limit(value, kLargestBfloat)); }

  u32 is_on;
};

// A result that also sets the lane's bit in a mask, as a carry does.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

// Which bits of the operands each bit of a lane's result depends on, for the checks that follow
// values.
enum class Flow : u8 {
  // All of them.
  any,
  // One bit of each, as in logic, shifts and packing.
  bits,
  // Those up to its own, as in a sum or a product of integers.
  carries,
  // Each byte, half or word of the result comes from only a part of the operands.
  bytes,
  halves,
  words,
  // It compares two integers, so their high bits may decide.
  order,
  // The mask, and the operand that it selects.
  select,
};

struct Operation {
  // Each lane of `flags` becomes zero or not.
  void (*compute)(const Sources& in, u32* out, u32* flags);
  Type result;
  bool has_flag;
  int source_count;
  Type sources[kMaxSources];
};

struct VectorOp {
  // With " clamp" added, it is the saturating form of an integer instruction.
  Text name;
  Operation operation;
  Flow flow = Flow::any;
  uint32_t needs = 0;
};

std::span<const VectorOp> integer_ops();
std::span<const VectorOp> short_ops();
std::span<const VectorOp> bit_ops();
std::span<const VectorOp> float_ops();
std::span<const VectorOp> division_ops();
std::span<const VectorOp> transcendental_ops();
std::span<const VectorOp> conversion_ops();
std::span<const VectorOp> fp8_ops();
std::span<const VectorOp> dot_ops();
std::span<const VectorOp> compare_ops();

template <typename T>
constexpr Type kTypeOf = sizeof(T) == 2   ? Type::b16
                         : sizeof(T) == 4 ? Type::b32
                                          : Type::b64;
template <>
inline constexpr Type kTypeOf<i64> = Type::i64;
template <>
inline constexpr Type kTypeOf<bool> = Type::mask;
template <>
inline constexpr Type kTypeOf<Saturation> = Type::saturation;
template <>
inline constexpr Type kTypeOf<Half> = Type::f16;
template <>
inline constexpr Type kTypeOf<HalfBits> = Type::f16_bits;
template <>
inline constexpr Type kTypeOf<float> = Type::f32;
template <>
inline constexpr Type kTypeOf<double> = Type::f64;
template <typename T>
constexpr Type kTypeOf<Flagged<T>> = kTypeOf<T>;

template <typename T>
constexpr bool kHasFlag = kTypeOf<T> == Type::mask;
template <typename T>
constexpr bool kHasFlag<Flagged<T>> = true;

template <typename T>
T load_lane(const u32* lanes, int lane) {
  if constexpr (kTypeOf<T> == Type::mask) {
    return lanes[lane] != 0;
  } else if constexpr (std::is_same_v<T, Pair>) {
    return {lanes[lane], lanes[kLanes + lane]};
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(lanes[lane] | u64{lanes[kLanes + lane]} << 32);
  } else if constexpr (kTypeOf<T> == Type::f16) {
    return float_of(lanes[lane]);
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(lanes[lane]);
  } else {
    return T(u16(lanes[lane]));
  }
}

template <typename T>
void store_lane(T result, u32* out, u32* flags, int lane) {
  if constexpr (kTypeOf<T> == Type::mask) {
    flags[lane] = result;
  } else if constexpr (kHasFlag<T>) {
    store_lane(result.value, out, flags, lane);
    flags[lane] = result.flag;
  } else if constexpr (std::is_same_v<T, Pair>) {
    out[lane] = result.low;
    out[kLanes + lane] = result.high;
  } else if constexpr (sizeof(T) == 8) {
    out[lane] = std::bit_cast<u64>(result);
    out[kLanes + lane] = std::bit_cast<u64>(result) >> 32;
  } else if constexpr (kTypeOf<T> == Type::f16) {
    out[lane] = bits_of(result.value);
  } else if constexpr (sizeof(T) == 4) {
    out[lane] = std::bit_cast<u32>(result);
  } else {
    out[lane] = u16(result);
  }
}

template <typename Function, typename Result, typename... Parameters, size_t... positions>
constexpr Operation operation_of(Result (Function::*)(Parameters...) const,
                                 std::index_sequence<positions...>) {
  // A loop vectorises only if all that it calls is inlined.
  const auto compute = [](const Sources& sources, u32* out, u32* flags) __attribute__((flatten)) {
    const Sources in = sources;
    EACH_LANE(lane) {
      store_lane(Function{}(load_lane<Parameters>(in[positions], lane)...), out, flags, lane);
    }
  };
  const Type result = kTypeOf<Result> == Type::mask ? Type::none : kTypeOf<Result>;
  return {compute, result, kHasFlag<Result>, sizeof...(Parameters), {kTypeOf<Parameters>...}};
}

template <typename Function, typename Result, typename... Parameters>
constexpr Operation operation_of(Result (Function::*call)(Parameters...) const) {
  return operation_of(call, std::index_sequence_for<Parameters...>{});
}

template <typename Function>
constexpr Operation each(Function) {
  return operation_of(&Function::operator());
}

}  // namespace emulator
