// Carries marks from operands to results, and through memory, while launches run again.
//
// A value depends on its operands, on its address, and on the conditions under which it is stored.
// A select passes on only what it selects, so a result that the kernel drops leaves no mark.
#pragma once

#include "hunt/listener.h"
#include "hunt/marks.h"

namespace emulator::hunt {

struct WaveMarks {
  // Which word of a comparison's result a scalar register holds.
  struct Ballot {
    const Instruction* comparison = nullptr;
    bool is_high = false;
  };

  std::array<LaneMarks, kVectorRegisters> vectors;
  // Scalar registers often hold a bit for each lane, so they too have marks for each.
  std::array<LaneMarks, kScalarRegisters> scalars;
  std::array<Ballot, kScalarRegisters> ballots;
  // Those of the current instruction's address, or of the lane number that it uses.
  LaneMarks address;
};

class Tracer final : public Listener {
 public:
  // These are in tracer_memory.cpp, and the next group in tracer_registers.cpp.
  void on(Block& block, const event::BlockStart&) override;
  void on(Wave& wave, const event::Step&) override;
  void on(Wave& wave, const event::Load& load) override;
  void on(Wave& wave, const event::Store& store) override;
  void on(Wave& wave, const event::Atomic& atomic) override;
  void on(Wave& wave, const event::ScalarLoad& load) override;

  void on(Wave& wave, const event::LaneGather& gather) override;
  void on(Wave& wave, const event::LaneSwap& swap) override;
  void on(Wave& wave, const event::LaneTranspose& transpose) override;
  void on(Wave& wave, const event::LaneRead& read) override;
  void on(Wave& wave, const event::LaneWrite& write) override;
  void on(Wave& wave, const event::VectorCompute& compute) override;
  void on(Wave& wave, const event::ScalarCompute& compute) override;
  void on(Wave& wave, const event::ScalarWrite& write) override;
  void on(Wave& wave, const event::Branch& branch) override;
  void on(Wave& wave, const event::OperandUse& use) override;

  // In tracer_matrices.cpp.
  void on(Wave& wave, const event::MatrixCompute& compute) override;

  Clues clues;
  MemoryMarks memory{clues};

 private:
  LaneMarks read(const Wave& wave, const Operand& operand);
  // The marks of a scalar operand as one number, and not as a bit for each lane.
  Marks read_whole(const Wave& wave, const Operand& operand);
  void write_scalar(const Operand& out, const LaneMarks& marks, const Instruction* comparison);
  void write_scalar(const Operand& out, Marks marks);
  LaneMarks result_of(Wave& wave, const event::VectorCompute& compute, const Calculation& each);
  void join_into(LaneMarks& marks, const LaneMarks& more);
  // What a lane's store depends on, beside its data.
  Marks circumstances(const Access& access, int data, int lane);
  void fill_dropped(const Access& access, int out, int words);
  void note_stored(Marks marks);

  std::unordered_map<const Wave*, WaveMarks> waves_;
  // Those of the wave that is running.
  WaveMarks* own_ = nullptr;
  const Wave* running_ = nullptr;
  Marks last_stored_;
  uint64_t steps_ = 0;
};

}  // namespace emulator::hunt
