// How taint passes through scalar registers, which often hold a bit for each lane.

#include "checks/taint/wave_taint.h"

namespace emulator::taint {
namespace {

constexpr Operand kSccRegister = scalar_operand(kScc);

struct Scalars {
  u64 a, b;
  bool scc;
};

struct Outcome {
  u64 value;
  bool scc;
};

Outcome run(const ScalarCalculation& calculation, Scalars in) {
  const u64 value = calculation.compute(in.a, in.b, in.scc);
  return {value, in.scc};
}

// What changes in the outcome when the tainted bits have other values.
Outcome differences(const ScalarCalculation& calculation, Scalars in, Scalars tainted,
                    bool moves_bits) {
  const Outcome real = run(calculation, in);
  const u64 sign = u64{1} << (calculation.a.count == 2 ? 63 : 31);
  // The extremes, and for a test of equality the other operand's clean bits.
  const u64 fills[] = {0, ~u64{0}, sign, ~sign, (in.a & ~tainted.a) | (in.b & ~tainted.b)};
  const auto choices = [&](u64 bits) { return std::span(fills, !bits ? 1 : moves_bits ? 2 : 5); };
  Outcome changed{};
  for (const u64 a : choices(tainted.a)) {
    for (const u64 b : choices(tainted.b)) {
      for (int flip = 0; flip <= tainted.scc; ++flip) {
        const Outcome other =
            run(calculation, {(in.a & ~tainted.a) | (a & tainted.a),
                              (in.b & ~tainted.b) | (b & tainted.b), in.scc != bool(flip)});
        changed.value |= other.value ^ real.value;
        changed.scc |= other.scc != real.scc;
      }
    }
  }
  return changed;
}

}  // namespace

u64 WaveTaint::bits_of(const Operand& operand, Origin& origin) const {
  u64 bits = 0;
  for (int word = 0; operand.is_scalar() && word < std::min<int>(operand.count, 2); ++word) {
    const u64 word_bits = scalar_bits[operand.index + word];
    if (word_bits) origin = std::max(origin, scalar_origins[operand.index + word]);
    bits |= word_bits << 32 * word;
  }
  return bits;
}

void WaveTaint::set(const Operand& scalar, u64 bits, Origin origin) {
  for (int word = 0; word < scalar.count; ++word) {
    const u32 word_bits = word < 2 ? bits >> 32 * word : 0;
    scalar_bits[scalar.index + word] = is_strict && word_bits ? ~0u : word_bits;
    scalar_origins[scalar.index + word] = origin;
  }
}

void WaveTaint::on(Wave& wave, const event::ScalarCompute& compute) {
  const auto& [op, out, a, b, saved_exec] = compute.calculation;
  Origin origin = 0;
  const Scalars in{a.uniform(wave), b.uniform(wave), bool(wave.scalars[kScc])};
  const Scalars tainted{bits_of(a, origin), bits_of(b, origin),
                        op->traits & ScalarOp::reads_scc && bits_of(kSccRegister, origin)};
  const bool moves_bits = op->traits & (ScalarOp::bitwise | (is_strict ? 0 : ScalarOp::moves_bits));
  Outcome changed{};
  if (origin && is_strict && !moves_bits) {
    changed = {~u64{0}, true};
  } else if (origin) {
    changed = differences(compute.calculation, in, tainted, moves_bits);
    if (!moves_bits) changed.value |= -changed.value;
    if (!moves_bits || tainted.scc) origin |= kComputed;
  }
  Origin exec_origin = 0;
  const u64 exec_bits = bits_of(scalar_operand(kExec, 2), exec_origin);
  if (out.is_scalar() && out.index / 2 == kExec / 2) {
    const u64 active = run(compute.calculation, in).value;
    // An OR ends a branch. Its two masks are opposites, so that one of them is set either way.
    const u64 opposite = tainted.a & tainted.b & (in.a ^ in.b);
    if (op->name == "s_or" && !is_strict) changed.value &= ~(opposite | (active & ~wave.exec()));
    // With a constant, the compiler only borrows lanes for a moment.
    const bool may_join = out.count == 2 && a.is_scalar();
    set_exec(wave, out, changed.value, origin, may_join ? active & ~changed.value : 0);
  } else {
    set(out, changed.value, origin);
  }
  set(saved_exec, exec_bits, exec_origin);
  if (op->traits & (ScalarOp::tests_result | ScalarOp::writes_scc)) {
    set(kSccRegister, changed.scc, origin);
  }
}

}  // namespace emulator::taint
