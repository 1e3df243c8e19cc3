// How values from unwritten shared memory pass through vector instructions. Where it is unclear
// whether a result depends on one, it counts as sound: correct code must get no finding.

#include "engine/hang_check.h"
#include "engine/stop.h"
#include "isa/common/vector_alu.h"

namespace emulator {
namespace {

// Unwritten parts often lie beside sound ones in correct code. Doubtful ones hardly ever do.
Origin merged(Origin a, Origin b) { return b & kDoubtful ? b : b || a & kDoubtful ? a : 0; }

// The taint of one register of the operand.
void read_taint(Wave& wave, const Operand& operand, int word, Origin* to) {
  Taint& taint = *wave.taint;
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

void follow(Wave& wave, const Calculation& calculation, const Dpp* dpp, Lanes& result) {
  Spread spread = calculation.op->spread;
  // The proof of a hang must err the other way.
  if (spread == Spread::merge && hang_check_of(wave)) spread = Spread::any;
  Lanes in[kMostSources], own;
  bool is_first = true;
  broadcast(0, result);
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Operand& operand = calculation.in[index];
    for (int word = 0; word < words_of(operand.type); ++word) {
      Origin* origins = in[index] + word * kLanes;
      const bool is_permuted = dpp && index == 0;
      read_taint(wave, operand, word, is_permuted ? own : origins);
      if (is_permuted) dpp->permute(wave.exec(), own, origins);
      if (spread == Spread::any || (operand.is_vector() && is_first)) {
        EACH_LANE(lane) result[lane] = result[lane] ? result[lane] : origins[lane];
        is_first = false;
      } else if (operand.is_vector()) {
        EACH_LANE(lane) result[lane] = merged(result[lane], origins[lane]);
      }
    }
  }
  if (spread == Spread::select) {
    expand(calculation.in[2].uniform(wave), own);
    EACH_LANE(lane)
    result[lane] = in[2][lane] ? in[2][lane] : own[lane] ? in[1][lane] : in[0][lane];
  }
  EACH_LANE(lane) result[kLanes + lane] = result[lane];
  if (spread == Spread::move) result = in[0];
}

void write_taint(Taint& taint, const Calculation& calculation, Mask lanes, Lanes& result) {
  const Operand& out = calculation.out;
  if (!out.exists()) return;
  // The low part is written first as a rule, and a sound one must stay sound.
  if (calculation.keeps_rest && out.part.shift > 0) {
    const Origin* old = taint.vector(out.index);
    EACH_LANE(lane) result[lane] = merged(result[lane], old[lane]);
  }
  for (int word = 0; word < words_of(out.type); ++word) {
    copy_lanes(lanes, result + word * kLanes, taint.vector(out.index + word));
  }
}

}  // namespace

void spread_taint(Wave& wave, const VectorAlu& alu, std::span<const Calculation> calculations,
                  Mask lanes) {
  Lanes results[2];
  for (size_t half = 0; half < calculations.size(); ++half) {
    follow(wave, calculations[half], alu.dpp.get(), results[half]);
  }
  for (int word = 0; word < alu.flags.count; ++word) {
    const u32 bits = (nonzero(results[0]) & lanes) >> 32 * word;
    const int lane = 32 * word + first_lane(bits);
    if (bits && alu.sets_exec) stop_for_taint(wave, lane, results[0][lane], "a branch");
    wave.taint->scalar_bits[alu.flags.index + word] = bits;
    if (bits) wave.taint->scalar_origins[alu.flags.index + word] = results[0][lane];
  }
  for (size_t half = 0; half < calculations.size(); ++half) {
    write_taint(*wave.taint, calculations[half], lanes, results[half]);
  }
}

}  // namespace emulator
