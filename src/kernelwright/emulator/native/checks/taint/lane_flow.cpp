// How taint passes between lanes, and into operands that are no arithmetic's.

#include "checks/taint/wave_taint.h"
#include "isa/common/transposition.h"

namespace emulator::taint {

void WaveTaint::require_clean(Wave& wave, int first, int count, Mask lanes, const char* use) {
  for (const VectorTaint& vector : std::span(vectors + first, count)) {
    for (const int lane : lanes_of(vector.lanes & lanes)) {
      reads->report(wave, lane, vector.origins[lane], use);
    }
  }
}

void WaveTaint::on(Wave& wave, const event::OperandUse& use) {
  const Operand& operand = use.operand;
  if (use.purpose == use.lane_number && operand.is_vector()) lane_numbers = operand.index;
  const bool is_call = use.purpose == use.call;
  if (use.purpose != use.address && !is_call && !is_strict) return;
  const char* noun = is_call ? "a call" : "an address";
  // All that an undecided lane loads becomes tainted anyway.
  const Mask lanes = wave.exec() & ~undecided();
  if (operand.is_vector()) require_clean(wave, operand.index, operand.count, lanes, noun);
  Origin origin = 0;
  if (bits_of(operand, origin) && (lanes || is_strict)) {
    reads->report(wave, first_lane(lanes), origin, noun);
  }
}

void WaveTaint::on(Wave& wave, const event::LaneGather& gather) {
  const int numbers = std::exchange(lane_numbers, -1);
  const Mask exec = wave.exec(), unsure = numbers < 0 ? 0 : vectors[numbers].lanes & exec;
  const VectorTaint& in = vectors[gather.in];
  note_assignment(gather.out, false);
  if (!(in.lanes & exec) && !unsure) {
    vectors[gather.out].lanes &= ~exec;
    return;
  }
  VectorTaint result = vectors[gather.out];
  for (const int lane : lanes_of(exec)) {
    const u32 source = gather.sources[lane];
    const bool is_read = source != kNoLane && has_lane(exec, source);
    result.set(lane, is_read ? in.bits_at(source) : 0, is_read ? in.origin_at(source) : 0);
    // The address of a lane is four times its number.
    if (has_lane(unsure, lane) && vectors[numbers].bits[lane] & 4 * (kLanes - 1)) {
      result.add(lane, ~0u, vectors[numbers].origins[lane] | kComputed);
    }
  }
  vectors[gather.out] = result;
}

void WaveTaint::on(Wave& wave, const event::LaneSwap& swap) {
  VectorTaint &first = vectors[swap.first], &second = vectors[swap.second];
  for (const int lane : lanes_of(wave.exec())) {
    if (lane & swap.distance) continue;
    const int other = lane + swap.distance;
    const u32 bits = first.bits_at(other);
    const Origin origin = first.origin_at(other);
    first.set(other, second.bits_at(lane), second.origin_at(lane));
    second.set(lane, bits, origin);
  }
}

void WaveTaint::on(Wave&, const event::LaneTranspose& transpose) {
  const Transposition& how = transpose.transposition;
  Mask tainted = 0;
  for (int word = 0; word < how.words; ++word) {
    tainted |= vectors[transpose.in + word].lanes;
    vectors[transpose.out + word].lanes = 0;
    note_assignment(transpose.out + word, false);
  }
  if (!tainted) return;
  for (const Transposition::Piece& piece : how.pieces) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const VectorTaint& in = vectors[transpose.in + piece.sources[lane] / kLanes];
      const int source = piece.sources[lane] % kLanes;
      const u32 bits = in.bits_at(source) >> piece.source_shifts[lane] & how.mask;
      vectors[transpose.out + piece.word].add(lane, bits << piece.shift, in.origin_at(source));
    }
  }
}

void WaveTaint::on(Wave&, const event::LaneRead& read) {
  set(read.out, vectors[read.in].bits_at(read.lane), vectors[read.in].origin_at(read.lane));
}

void WaveTaint::on(Wave&, const event::LaneWrite& write) {
  Origin origin = 0;
  const u32 bits = bits_of(write.in, origin);
  vectors[write.out].set(write.lane, bits, origin);
}

}  // namespace emulator::taint
