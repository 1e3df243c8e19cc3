#include "isa/common/vector_alu.h"

#include <algorithm>
#include <cfenv>

#include "engine/block.h"
#include "isa/common/mode.h"
#include "isa/common/vector_values.h"

namespace emulator {
namespace {

constexpr int kHostRounding[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

// For a kernel that flushes denormals or has changed the rounding.
void compute_in_mode(const Calculation& calculation, u32 mode, Sources in, u32* out, u32* flags) {
  const auto is_half_or_double = [](Type type) { return type == Type::f16 || type == Type::f64; };
  const Text name = calculation.op->name;
  Lanes flushed_in[kMaxSources];
  for (int index = 0; index < calculation.source_count(); ++index) {
    const Type type = calculation.in[index].type;
    if (is_float(type) && !(denormals_of(mode, type == Type::f32) & kKeepsDenormalInputs) &&
        !name.starts_with("v_cmp_class")) {
      flush_denormals(type, in[index], flushed_in[index]);
      in[index] = flushed_in[index];
    }
  }
  const Operation& operation = calculation.op->operation;
  const bool is_f32 =
      !is_half_or_double(operation.result) && !is_half_or_double(operation.sources[0]);
  const bool follows_mode = is_float(operation.result) && !name.starts_with("v_rndne");
  const Rounding rounding = follows_mode ? rounding_of(mode, is_f32) : Rounding::nearest;
  if (rounding != Rounding::nearest) std::fesetround(kHostRounding[int(rounding)]);
  operation.compute(in, out, flags);
  if (rounding != Rounding::nearest) std::fesetround(FE_TONEAREST);
}

void compute(Wave& wave, const Calculation& calculation, const Dpp* dpp, u32* out, u32* flags) {
  Lanes spare[kMaxSources];
  Sources in;
  if (dpp) {
    const Operand& first = calculation.in[0];
    for (int word = 0; word < words_of(first.type); ++word) {
      dpp->permute(wave.exec(), wave.vector(first.index + word), spare[0] + word * kLanes);
    }
    in[0] = modified(first, spare[0], spare[0]);
  }
  for (int index = dpp ? 1 : 0; index < calculation.source_count(); ++index) {
    in[index] = read_lanes(wave, calculation.in[index], spare[index]);
  }
  if ((wave.mode & kFloatModeBits) == kUsualFloatMode) [[likely]] {
    calculation.op->operation.compute(in, out, flags);
  } else {
    compute_in_mode(calculation, wave.mode, in, out, flags);
  }
}

// The compiler reaches arrays in registers this way. Out of range, hardware reads v0 and writes
// none.
Calculation indexed(const Wave& wave, Calculation calculation) {
  const u32 offset = wave.scalars[kM0] & 0xff, chosen = wave.scalars[kM0] >> kIndexedOperandsShift;
  Operand* operands[] = {&calculation.in[0], &calculation.in[1], &calculation.in[2],
                         &calculation.out};
  for (int position = 0; position < 4; ++position) {
    Operand& operand = *operands[position];
    if (!operand.is_vector() || !(chosen >> position & 1)) continue;
    const bool is_in_range = operand.index + offset + operand.count <= wave.register_count;
    operand.index = is_in_range ? operand.index + offset : 0;
    if (!is_in_range && &operand == &calculation.out) operand = {};
  }
  return calculation;
}

void write_flags(Wave& wave, const VectorAlu& alu, Mask set) {
  wave.set_pair(alu.flags.index, set);
  if (alu.sets_exec) wave.set_pair(kExec, set);
}

void run_in_general(Wave& wave, const VectorAlu& alu, std::span<const Calculation> calculations) {
  const Mask lanes = alu.dpp ? alu.dpp->writing_lanes(wave.exec()) : wave.exec();
  notify(wave, event::VectorCompute{{}, alu, calculations, lanes});
  Lanes results[2], flags;
  if (lanes) {
    // One half's result may replace an operand of the other, so both are computed first.
    for (size_t half = 0; half < calculations.size(); ++half) {
      compute(wave, calculations[half], alu.dpp.get(), results[half], flags);
      finish_result(calculations[half], wave.mode, results[half]);
    }
    for (size_t half = 0; half < calculations.size(); ++half) {
      write_result(wave, calculations[half], lanes, results[half]);
    }
  }
  if (alu.flags.exists()) write_flags(wave, alu, lanes ? nonzero(flags) & lanes : 0);
}

void run_indexed_or_not(Wave& wave, const VectorAlu& alu) {
  if (!(wave.mode & kIndexesRegisters)) return run_in_general(wave, alu, alu.calculations);
  notify(wave, event::OperandUse{{}, scalar_operand(kM0), event::OperandUse::address});
  std::vector<Calculation> moved;
  for (const Calculation& each : alu.calculations) moved.push_back(indexed(wave, each));
  run_in_general(wave, alu, moved);
}

struct General : Instruction {
  explicit General(VectorAlu whole) : alu(std::move(whole)) {}

  void execute(Wave& wave) const override { run_indexed_or_not(wave, alu); }

  const VectorAlu alu;
};

// Most instructions make one calculation whose result needs no more work. This is their fast path.
template <int source_count>
struct Plain : Instruction {
  explicit Plain(VectorAlu whole) : has_flags(whole.flags.exists()), alu(std::move(whole)) {
    const Calculation& calculation = alu.calculations[0];
    operation = calculation.op->operation.compute;
    out = calculation.out.index;
    std::copy_n(calculation.in.begin(), source_count, sources);
  }

  void execute(Wave& wave) const override {
    if (wave.is_traced || (wave.mode & (kIndexesRegisters | kFloatModeBits)) != kUsualFloatMode)
        [[unlikely]]
      return run_indexed_or_not(wave, alu);
    Lanes spare[source_count], result, flags;
    Sources in;

#pragma GCC unroll 4
    for (int index = 0; index < source_count; ++index) {
      in[index] = read_lanes(wave, sources[index], spare[index]);
    }
    const Mask lanes = wave.exec();
    operation(in, lanes == kAllLanes ? wave.vector(out) : result, flags);
    if (lanes != kAllLanes) write_result(wave, alu.calculations[0], lanes, result);
    if (has_flags) write_flags(wave, alu, nonzero(flags) & lanes);
  }

  // These repeat the parts of `alu` that each run needs, in fewer cache lines.
  decltype(Operation::compute) operation;
  u16 out;
  const bool has_flags;
  Operand sources[source_count];

  const VectorAlu alu;
};

template <typename Kind>
std::unique_ptr<Instruction> make(VectorAlu alu) {
  return std::make_unique<Kind>(std::move(alu));
}

}  // namespace

std::unique_ptr<Instruction> instruction_for(VectorAlu alu) {
  constexpr std::array kinds = {make<General>, make<Plain<1>>, make<Plain<2>>, make<Plain<3>>,
                                make<Plain<4>>};
  const Calculation& first = alu.calculations[0];
  const bool is_plain = alu.calculations.size() == 1 && !alu.dpp && first.is_result_plain();
  return kinds[is_plain ? first.source_count() : 0](std::move(alu));
}

}  // namespace emulator
