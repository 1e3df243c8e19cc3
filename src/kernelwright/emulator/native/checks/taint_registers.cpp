// How taint passes through registers.

#include "checks/taint.h"

namespace emulator {
namespace {

// Uninitialised parts often lie beside clean ones in correct code. Deferred faults hardly ever do.
Origin merged(Origin a, Origin b) { return b & kDeferred ? b : b || a & kDeferred ? a : 0; }

// The taint of one register of the operand.
void read_taint(WaveTaint& taint, const Operand& operand, int word, Origin* to) {
  if (operand.is_vector()) {
    std::memcpy(to, taint.vector(operand.index + word), kLanes * sizeof(Origin));
  } else if (operand.is_scalar() && operand.type == Type::mask) {
    EACH_LANE(lane) {
      const int index = operand.index + lane / 32;
      to[lane] = taint.scalar_bits[index] >> lane % 32 & 1 ? taint.scalar_origins[index] : 0;
    }
  } else {
    const int index = operand.index + word;
    const bool is_tainted = operand.is_scalar() && taint.scalar_bits[index] == ~0u;
    broadcast(is_tainted ? taint.scalar_origins[index] : 0, to);
  }
}

void compute_taint(Wave& wave, WaveTaint& taint, const Calculation& calculation, const Dpp* dpp,
                   Lanes& result) {
  Flow flow = calculation.op->flow;
  if (flow == Flow::merge && taint.is_strict) flow = Flow::any;
  Lanes in[kMaxSources], own;
  bool is_first = true;
  broadcast(0, result);
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Operand& operand = calculation.in[index];
    for (int word = 0; word < words_of(operand.type); ++word) {
      Origin* origins = in[index] + word * kLanes;
      const bool is_permuted = dpp && index == 0;
      read_taint(taint, operand, word, is_permuted ? own : origins);
      if (is_permuted) dpp->permute(wave.exec(), own, origins);
      if (flow == Flow::any || (operand.is_vector() && is_first)) {
        EACH_LANE(lane) result[lane] = result[lane] ? result[lane] : origins[lane];
        is_first = false;
      } else if (operand.is_vector()) {
        EACH_LANE(lane) result[lane] = merged(result[lane], origins[lane]);
      }
    }
  }
  if (flow == Flow::select) {
    expand(calculation.in[2].uniform(wave), own);
    EACH_LANE(lane)
    result[lane] = in[2][lane] ? in[2][lane] : own[lane] ? in[1][lane] : in[0][lane];
  }
  EACH_LANE(lane) result[kLanes + lane] = result[lane];
  if (flow == Flow::move) result = in[0];
}

void write_taint(WaveTaint& taint, const Calculation& calculation, Mask lanes, Lanes& result) {
  const Operand& out = calculation.out;
  if (!out.exists()) return;
  const Origin* old = taint.vector(out.index);
  if (calculation.keeps_rest && taint.is_strict) {
    EACH_LANE(lane) result[lane] = result[lane] ? result[lane] : old[lane];
  } else if (calculation.keeps_rest && out.part.shift > 0) {
    // The low part is written first as a rule, and a clean one must stay clean.
    EACH_LANE(lane) result[lane] = merged(result[lane], old[lane]);
  }
  for (int word = 0; word < words_of(out.type); ++word) {
    copy_lanes(lanes, result + word * kLanes, taint.vector(out.index + word));
  }
}

}  // namespace

u64 WaveTaint::bits_of(const Operand& operand, Origin& origin) const {
  u64 bits = 0;
  for (int word = 0; operand.is_scalar() && word < operand.count; ++word) {
    const u64 word_bits = scalar_bits[operand.index + word];
    if (word_bits) origin = scalar_origins[operand.index + word];
    bits |= word_bits << 32 * word;
  }
  return bits;
}

void WaveTaint::set(const Operand& scalar, u64 bits, Origin origin) {
  for (int word = 0; word < scalar.count; ++word) {
    scalar_bits[scalar.index + word] = word < 2 ? bits >> 32 * word : 0;
    scalar_origins[scalar.index + word] = origin;
  }
}

void WaveTaint::require_clean(Wave& wave, int first, int count, Mask lanes, const char* use) {
  for (int index = first; index < first + count; ++index) {
    if (const Mask tainted = nonzero(vector(index)) & lanes) {
      stop_for_taint(wave, first_lane(tainted), vector(index)[first_lane(tainted)], use);
    }
  }
}

void WaveTaint::on(Wave& wave, const event::VectorCompute& compute) {
  const VectorAlu& alu = compute.alu;
  Lanes results[2];
  for (size_t half = 0; half < compute.calculations.size(); ++half) {
    compute_taint(wave, *this, compute.calculations[half], alu.dpp.get(), results[half]);
  }
  for (int word = 0; word < alu.flags.count; ++word) {
    const u32 bits = (nonzero(results[0]) & compute.lanes) >> 32 * word;
    const int lane = 32 * word + first_lane(bits);
    if (bits && alu.sets_exec) stop_for_taint(wave, lane, results[0][lane], "a branch");
    set(scalar_operand(alu.flags.index + word), bits, bits ? results[0][lane] : 0);
  }
  for (size_t half = 0; half < compute.calculations.size(); ++half) {
    write_taint(*this, compute.calculations[half], compute.lanes, results[half]);
  }
}

void WaveTaint::on(Wave& wave, const event::ScalarCompute& compute) {
  constexpr Operand scc_register = scalar_operand(kScc);
  const auto& [op, out, a, b, saved_exec] = compute.calculation;
  Origin origin = 0;
  const u64 a_bits = bits_of(a, origin), b_bits = bits_of(b, origin);
  const bool is_scc_tainted = op->traits & ScalarOp::reads_scc && bits_of(scc_register, origin);
  u64 bits = origin ? ~u64{0} : 0;
  bool taints_scc = origin;
  if (origin && op->traits & ScalarOp::bitwise) {
    // A bit is tainted if it changes when tainted inputs are flipped. So masking one off clears it.
    const auto flipped = [&, &each = compute.calculation](int flips) {
      bool scc = wave.scalars[kScc] ^ (is_scc_tainted && flips & 4);
      return each.compute(each.a.uniform(wave) ^ (flips & 1 ? a_bits : 0),
                          each.b.uniform(wave) ^ (flips & 2 ? b_bits : 0), scc);
    };
    bits = 0;
    for (int flips = 1; flips < 8; ++flips) bits |= flipped(flips) ^ flipped(0);
    taints_scc = bits && !(flipped(0) & ~bits);
  }
  if (bits && out.is_scalar() && out.index / 2 == kExec / 2) {
    stop_for_taint(wave, first_lane(bits) + 32 * (out.index - kExec), origin, "a branch");
  }
  set(saved_exec, 0, 0);
  set(out, bits, origin);
  if (op->traits & (ScalarOp::tests_result | ScalarOp::writes_scc))
    set(scc_register, taints_scc, origin);
}

// One clean bit that is set decides a branch, whatever the others are.
void WaveTaint::on(Wave& wave, const event::Branch& branch) {
  Origin origin = 0;
  const u64 bits = bits_of(branch.condition, origin);
  if (bits && !(branch.condition.uniform(wave) & ~bits)) {
    stop_for_taint(wave, first_lane(wave.exec()), origin, "a branch");
  }
}

void WaveTaint::on(Wave& wave, const event::OperandUse& use) {
  const bool is_call = use.purpose == use.call;
  if (use.purpose != use.address && !is_call && !is_strict) return;
  const char* noun = is_call ? "a call" : "an address";
  const Operand& operand = use.operand;
  if (operand.is_vector()) require_clean(wave, operand.index, operand.count, wave.exec(), noun);
  Origin origin = 0;
  if (bits_of(operand, origin)) stop_for_taint(wave, first_lane(wave.exec()), origin, noun);
}

void WaveTaint::on(Wave& wave, const event::LaneGather& gather) {
  gather_lanes(wave.exec(), gather.sources, vector(gather.in), vector(gather.out));
}

void WaveTaint::on(Wave& wave, const event::LaneSwap& swap) {
  swap_lanes(wave.exec(), swap.distance, vector(swap.first), vector(swap.second));
}

void WaveTaint::on(Wave&, const event::LaneRead& read) {
  const Origin origin = vector(read.in)[read.lane];
  set(read.out, origin ? ~0u : 0, origin);
}

// The compiler spills masks this way. One that is only partly tainted comes back clean.
void WaveTaint::on(Wave&, const event::LaneWrite& write) {
  Origin origin = 0;
  vector(write.out)[write.lane] = bits_of(write.in, origin) == ~0u ? origin : 0;
}

}  // namespace emulator
