// Turns a line of disassembly into an instruction, by asking each family in turn.
#pragma once

#include "engine/block.h"

namespace emulator {

using Owned = std::unique_ptr<Instruction>;

constexpr char kNotImplemented[] = "the emulator does not implement it";

// A line that no family understands in full becomes a refusal, which matters only if it is reached.
Owned decode(Line& line);
// An instruction that stops the kernel with "`what` is not emulated: `reason`".
Owned refusal(uint64_t address, std::string what, std::string reason = "");

// Each returns null if the mnemonic is not one of its own.
Owned decode_control(Line& line);
Owned decode_wave_state(Line& line);
Owned decode_scalar_alu(Line& line);
Owned decode_scalar_load(Line& line);
Owned decode_cross_lane(Line& line);
Owned decode_vector_alu(Line& line);
Owned decode_matrix(Line& line);
Owned decode_staged_load(Line& line);
Owned decode_load_or_store(Line& line);
Owned decode_atomic(Line& line);

// An instruction that runs this function of the wave.
template <typename Action>
Owned instruction(Action action) {
  struct Simple : Instruction {
    explicit Simple(Action action) : action(std::move(action)) {}
    void execute(Wave& wave) const override { action(wave); }
    Action action;
  };
  return std::make_unique<Simple>(std::move(action));
}

// A row of a family's table, for instructions that each need their own decoding.
struct Form {
  Text name;
  Owned (*decode)(Line&);
  uint32_t needs = 0;
};

template <typename Table>
Owned decode_form(const Table& forms, Line& line) {
  const Form* form = line.find(forms, line.mnemonic);
  return form ? form->decode(line) : nullptr;
}

}  // namespace emulator
