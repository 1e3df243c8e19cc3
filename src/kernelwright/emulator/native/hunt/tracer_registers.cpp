#include "hunt/suspects.h"
#include "hunt/tracer.h"
#include "isa/common/transposition.h"

namespace emulator::hunt {
namespace {

// Gives each lane the marks of the lane that it reads.
LaneMarks permuted(const Dpp& dpp, Mask exec, const LaneMarks& marks) {
  Lanes moved;
  dpp.permute(exec, std::bit_cast<std::array<u32, kLanes>>(marks).data(), moved);
  LaneMarks result;
  EACH_LANE(lane) result[lane] = std::bit_cast<Marks>(moved.words[lane]);
  return result;
}

}  // namespace

void Tracer::join_into(LaneMarks& marks, const LaneMarks& more) {
  for (int lane = 0; lane < kLanes; ++lane) marks[lane] = clues.join(marks[lane], more[lane]);
}

Marks Tracer::read_whole(const Wave& wave, const Operand& operand) {
  Marks all;
  if (!operand.is_scalar()) return all;
  for (int word = 0; word < operand.count; ++word) {
    for (const Marks each : own_->scalars[operand.index + word]) all = clues.join(all, each);
  }
  const auto [comparison, is_high] = own_->ballots[operand.index];
  if (!comparison || operand.count > 1) return all;
  return clues.join(all, suspect_half_of_ballot(clues, wave, *comparison, operand.index, is_high));
}

LaneMarks Tracer::read(const Wave& wave, const Operand& operand) {
  if (operand.is_scalar() && operand.type == Type::mask) return own_->scalars[operand.index];
  LaneMarks marks;
  marks.fill(read_whole(wave, operand));
  for (int word = 0; operand.is_vector() && word < operand.count; ++word) {
    join_into(marks, own_->vectors[operand.index + word]);
  }
  return marks;
}

void Tracer::write_scalar(const Operand& out, const LaneMarks& marks,
                          const Instruction* comparison) {
  for (int word = 0; word < out.count; ++word) {
    own_->scalars[out.index + word] = marks;
    own_->ballots[out.index + word] = {comparison, word > 0};
  }
}

void Tracer::write_scalar(const Operand& out, Marks marks) {
  LaneMarks all;
  all.fill(marks);
  write_scalar(out, all, nullptr);
}

LaneMarks Tracer::result_of(Wave& wave, const event::VectorCompute& compute,
                            const Calculation& calculation) {
  const int count = calculation.source_count();
  std::array<LaneMarks, kMaxSources> in;
  for (int index = 0; index < count; ++index) in[index] = read(wave, calculation.in[index]);
  if (compute.alu.dpp) in[0] = permuted(*compute.alu.dpp, wave.exec(), in[0]);
  const Values values(wave, calculation, compute.alu.dpp.get());

  LaneMarks result{};
  if (calculation.op->flow == Flow::select) {
    for (const int lane : lanes_of(compute.lanes)) {
      const int chosen = values.in[2][lane] != 0;
      const Marks value = in[chosen][lane], condition = in[2][lane];
      result[lane] = clues.join(value, condition.without_nan());
      // Library functions return a constant NaN, for an input that is one or is out of range.
      if (!value.nan && is_constant_nan(values.in[chosen][lane], condition.nan)) {
        result[lane].nan = condition.nan ? condition.nan : clues.nan(wave, true).nan;
      }
    }
    return result;
  }
  for (int index = 0; index < count; ++index) {
    if (values.is_arithmetic) {
      // Only a NaN passes on where it came from, and only to a NaN or to a comparison.
      const Mask passing = values.nan_inputs[index] & (values.nan_results | -Mask(values.compares));
      for (const int lane : lanes_of(~passing)) in[index][lane].nan = 0;
    }
    join_into(result, in[index]);
  }
  const auto add = [&](Mask lanes, auto make_marks) {
    const Marks marks = lanes & compute.lanes ? make_marks() : Marks{};
    for (const int lane : lanes_of(lanes)) result[lane] = clues.join(result[lane], marks);
  };
  add(values.made_nans(), [&] { return clues.nan(wave, true, calculation.op->name); });
  const Suspicion found = suspect_calculation(calculation, values, compute.lanes);
  add(found.lanes, [&] { return clues.add(clue_at(wave, found.kind, found.detail)); });
  return result;
}

void Tracer::on(Wave& wave, const event::VectorCompute& compute) {
  const std::span<const Calculation> calculations = compute.calculations;
  std::array<LaneMarks, 2> results;
  for (size_t half = 0; half < calculations.size(); ++half) {
    results[half] = result_of(wave, compute, calculations[half]);
  }
  for (size_t half = 0; half < calculations.size(); ++half) {
    const Operand& out = calculations[half].out;
    if (!out.is_vector()) continue;
    // Both halves of a register share their marks.
    const bool keeps = calculations.size() > 1 ? half && out.index == calculations[0].out.index
                                               : calculations[0].keeps_rest && out.part.bits < 32;
    if (keeps) join_into(results[half], own_->vectors[out.index]);
    for (int word = 0; word < words_of(out.type); ++word) {
      for (const int lane : lanes_of(compute.lanes)) {
        own_->vectors[out.index + word][lane] = results[half][lane];
      }
    }
  }
  if (!compute.alu.flags.exists()) return;
  for (const int lane : lanes_of(~compute.lanes)) results[0][lane] = {};
  const Instruction* comparison = calculations[0].out.exists() ? nullptr : wave.current;
  write_scalar(scalar_operand(compute.alu.flags.index, 2), results[0], comparison);
  if (compute.alu.sets_exec) join_into(own_->scalars[kExec], results[0]);
}

void Tracer::on(Wave& wave, const event::ScalarCompute& compute) {
  const auto& [op, out, a, b, saved_exec] = compute.calculation;
  const Marks scc = op->traits & ScalarOp::reads_scc ? own_->scalars[kScc][0] : Marks{};
  // A test of one bit or of a field needs only one word of a ballot.
  const bool picks_bits = op->name.starts_with("s_bitcmp") || op->name.starts_with("s_bfe") ||
                          (op->name == "s_and" && !b.is_scalar());
  if (picks_bits && a.is_scalar() && a.count == 1) own_->ballots[a.index] = {};
  Marks whole = clues.join(clues.join(read_whole(wave, a), read_whole(wave, b)), scc);
  if (const Suspicion found = suspect_calculation(compute.calculation, wave); found.lanes) {
    whole = clues.join(whole, clues.add(clue_at(wave, found.kind, found.detail)));
  }
  if (op->name == "s_cselect") {
    whole = clues.join(read_whole(wave, wave.scalars[kScc] ? a : b), scc.without_nan());
  }
  if (op->traits & ScalarOp::bitwise && out.count == 2 && op->name != "s_cselect") {
    LaneMarks result;
    result.fill(scc);
    const Instruction* comparison = nullptr;
    for (const Operand& in : {a, b}) {
      for (int word = 0; in.is_scalar() && word < in.count; ++word) {
        join_into(result, own_->scalars[in.index + word]);
      }
      if (in.is_scalar() && in.index != kExec && !comparison) {
        comparison = own_->ballots[in.index].comparison;
      }
    }
    if (saved_exec.exists()) write_scalar(saved_exec, own_->scalars[kExec], nullptr);
    write_scalar(out, result, out.index == kExec ? nullptr : comparison);
  } else {
    write_scalar(out, whole);
  }
  if (op->traits & (ScalarOp::tests_result | ScalarOp::writes_scc)) own_->scalars[kScc].fill(whole);
}

void Tracer::on(Wave&, const event::ScalarWrite& write) { write_scalar(write.out, Marks{}); }

void Tracer::on(Wave& wave, const event::Branch& branch) {
  // A branch on EXEC only skips what no lane would do.
  if (branch.condition.index != kExec)
    join_into(own_->scalars[kExec], read(wave, branch.condition));
}

void Tracer::on(Wave& wave, const event::OperandUse& use) {
  join_into(own_->address, read(wave, use.operand));
  for (Marks& each : own_->address) each = each.without_nan();
}

void Tracer::on(Wave& wave, const event::LaneGather& gather) {
  const LaneMarks in = own_->vectors[gather.in];
  const LaneMarks suspected = suspect_shuffle(clues, wave, gather);
  for (const int lane : lanes_of(wave.exec())) {
    const u32 source = gather.sources[lane];
    const Marks value = source != kNoLane && has_lane(wave.exec(), source) ? in[source] : Marks{};
    own_->vectors[gather.out][lane] =
        clues.join(value, clues.join(suspected[lane], own_->address[lane]));
  }
}

void Tracer::on(Wave& wave, const event::LaneSwap& swap) {
  auto first = std::bit_cast<std::array<u32, kLanes>>(own_->vectors[swap.first]);
  auto second = std::bit_cast<std::array<u32, kLanes>>(own_->vectors[swap.second]);
  swap_lanes(wave.exec(), swap.distance, first.data(), second.data());
  own_->vectors[swap.first] = std::bit_cast<LaneMarks>(first);
  own_->vectors[swap.second] = std::bit_cast<LaneMarks>(second);
}

void Tracer::on(Wave&, const event::LaneTranspose& transpose) {
  const Transposition& how = transpose.transposition;
  std::fill_n(&own_->vectors[transpose.out], how.words, LaneMarks{});
  for (const Transposition::Piece& piece : how.pieces) {
    LaneMarks& out = own_->vectors[transpose.out + piece.word];
    for (int lane = 0; lane < kLanes; ++lane) {
      const u32 source = piece.sources[lane];
      out[lane] =
          clues.join(out[lane], own_->vectors[transpose.in + source / kLanes][source % kLanes]);
    }
  }
}

void Tracer::on(Wave&, const event::LaneRead& read) {
  write_scalar(read.out, own_->vectors[read.in][read.lane]);
}

void Tracer::on(Wave& wave, const event::LaneWrite& write) {
  own_->vectors[write.out][write.lane] = read_whole(wave, write.in);
}

}  // namespace emulator::hunt
