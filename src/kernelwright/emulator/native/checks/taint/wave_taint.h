// The taint of one wave: which bits of its registers and private memory are undefined, and why.
#pragma once

#include <algorithm>

#include "checks/taint/local_taint.h"
#include "checks/taint/reads.h"
#include "isa/common/events.h"

namespace emulator::taint {

// Of one vector register, or one word of a load.
struct VectorTaint {
  u32 bits_at(int lane) const { return has_lane(lanes, lane) ? bits[lane] : 0; }
  Origin origin_at(int lane) const { return has_lane(lanes, lane) ? origins[lane] : 0; }

  void add(int lane, u32 more, Origin origin) {
    if (!more) return;
    bits[lane] = bits_at(lane) | more;
    origins[lane] = std::max(origin_at(lane), origin);
    lanes |= Mask{1} << lane;
  }

  void set(int lane, u32 new_bits, Origin origin) {
    lanes &= ~(Mask{1} << lane);
    add(lane, new_bits, origin);
  }

  // The others are clean, whatever the arrays hold for them.
  Mask lanes = 0;
  u32 bits[kLanes];
  Origin origins[kLanes];
};

// What differs between the two ways of a branch that the whole wave takes or does not.
struct Join {
  // Where they meet, or null.
  const Instruction* instruction = nullptr;
  std::vector<uint64_t> return_addresses;
  Origin origin;
  std::vector<std::pair<int, Mask>> vectors;
  std::vector<std::pair<int, u32>> scalars;
};

// Calls `visit` with the index of each vector register that the wave has.
template <typename Visit>
void each_vector(const Wave& wave, Visit visit) {
  for (const int first : {0, kFirstAccumulator}) {
    for (uint32_t index = 0; index < wave.register_count; ++index) visit(first + index);
  }
}

struct WaveTaint {
  void start(const Wave& wave, Reads& block_reads);

  // In vector_flow.cpp, matrix_flow.cpp, scalar_flow.cpp and lane_flow.cpp.
  void on(Wave& wave, const event::VectorCompute& compute);
  void on(Wave& wave, const event::MatrixCompute& compute);
  void on(Wave& wave, const event::ScalarCompute& compute);
  void on(Wave&, const event::ScalarWrite& write) { set(write.out, 0, 0); }
  void on(Wave& wave, const event::OperandUse& use);
  void on(Wave& wave, const event::LaneGather& gather);
  void on(Wave& wave, const event::LaneSwap& swap);
  void on(Wave& wave, const event::LaneTranspose& transpose);
  void on(Wave& wave, const event::LaneRead& read);
  void on(Wave& wave, const event::LaneWrite& write);

  // The tainted bits of a scalar operand. If there are any, `origin` is raised to theirs.
  u64 bits_of(const Operand& operand, Origin& origin) const;
  void set(const Operand& scalar, u64 bits, Origin origin);
  // Reports one of these lanes that is tainted in any of `count` vector registers from `first`.
  void require_clean(Wave& wave, int first, int count, Mask lanes, const char* use);

  // The rest is in branches.cpp.
  void on(Wave& wave, const event::Branch& branch);
  void on(Wave& wave, const event::Step&) {
    if (wave.current == join.instruction && wave.return_addresses == join.return_addresses) meet();
  }

  // The lanes for which a tainted value decided whether they are active.
  Mask undecided() const { return scalar_bits[kExec] | Mask{scalar_bits[kExec + 1]} << 32; }
  Origin origin_of_branch(int lane) const { return scalar_origins[kExec + lane / 32] | kComputed; }
  // EXEC gets this taint. In `joining` lanes it is restored to what it was before a branch.
  void set_exec(Wave& wave, const Operand& exec, u64 bits, Origin origin, Mask joining);
  // `restores` says that the register gets a value back that the compiler had put aside.
  void note_assignment(int index, bool restores) {
    const Mask lanes = undecided();
    if (lanes) assigned[index] = restores ? assigned[index] & ~lanes : assigned[index] | lanes;
  }
  void meet();

  Reads* reads;
  // Whether every dependence counts. Taint that cannot be followed further then stops the wave.
  bool is_strict;
  VectorTaint vectors[kVectorRegisters];
  u32 scalar_bits[kScalarRegisters];
  Origin scalar_origins[kScalarRegisters];
  LocalTaint private_memory;
  // The register that says which lanes the current shuffle reads, or -1.
  int lane_numbers;

  // The lanes in which each register was set while they were undecided, and all of those.
  Mask assigned[kVectorRegisters];
  Mask branching;
  Origin branch_origins[kLanes];
  // How many branches in a row have depended on taint alone.
  int undecided_branches;
  Join join;
};

}  // namespace emulator::taint
