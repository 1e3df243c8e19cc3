// Recognises the instructions that are clues: those that make a NaN, and those that give other
// results on AMD's GPUs than code for NVIDIA's expects.
#pragma once

#include "hunt/marks.h"
#include "isa/common/events.h"

namespace emulator::hunt {

// The operands of a calculation that is about to run, and which of them and of its results are NaN.
struct Values {
  Values(Wave& wave, const Calculation& calculation, const Dpp* dpp);

  // The lanes whose result is a NaN though no operand is.
  Mask made_nans() const;

  Lanes spare[kMaxSources];
  Sources in;
  bool compares;
  // Whether it compares, or has a float for its result. Others may be moving a NaN's bits about.
  bool is_arithmetic;
  std::array<Mask, kMaxSources> nan_inputs{};
  Mask nan_results = 0;
};

// Whether this is the top word of a NaN as compilers write it. A short one could be any integer,
// so it counts only where the choice of it depends on a NaN.
bool is_constant_nan(u32 word, bool may_be_short);

struct Suspicion {
  Mask lanes = 0;
  std::string_view kind = "";
  std::string detail = "";
};

// A shift by the width or more, or a conversion of FNUZ fp8.
Suspicion suspect_calculation(const Calculation& calculation, const Values& values, Mask lanes);
Suspicion suspect_calculation(const ScalarCalculation& calculation, const Wave& wave);

LaneMarks suspect_shuffle(Clues& clues, Wave& wave, const event::LaneGather& gather);
// For a store by these lanes, of data that has these marks in the first.
Marks suspect_store(Clues& clues, Mask lanes, Marks first_data);
// For an instruction that reads just one word of a comparison's result, in this scalar register.
Marks suspect_half_of_ballot(Clues& clues, const Wave& wave, const Instruction& comparison,
                             int index, bool is_high);

}  // namespace emulator::hunt
