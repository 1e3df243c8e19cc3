// What instructions and blocks tell the observers of checks/observers.h. An instruction sends its
// event once for all lanes, before it changes any register or memory. `wave.current->address` is
// its place. An `int` that names a vector register is the first of those that the value fills.
#pragma once

#include "engine/access.h"
#include "isa/common/outline.h"
#include "isa/common/scalar_ops.h"
#include "isa/common/vector_alu.h"

namespace emulator {
struct MatrixProduct;
struct Transposition;
}  // namespace emulator

namespace emulator::event {

// These three come from a block, and all others from a wave.
struct BlockStart {};
struct Barrier {};
struct BlockEnd {};

// After a waived fault, a check may divert lanes of an access, or change a scalar load's address.
struct Load {
  Access& access;
  int out;
  // Whether a byte or a half fills its register with its sign.
  bool extends_sign = false;
  // Where in the register the value goes. The rest of it is cleared.
  Part part = {};
};

struct Store {
  Access& access;
  int data;
  // Where the data starts within its register: 16 for the high half.
  int shift;

  // Whether memory differs from what this lane is about to store there.
  bool changes_memory(Wave& wave, int lane) const {
    uint32_t words[4];
    for (int word = 0; word < access.words(); ++word) {
      words[word] = wave.vector(data + word)[lane] >> shift;
    }
    return std::memcmp(access.pointer(lane), words, access.bytes);
  }
};

struct Atomic {
  enum Kind { arithmetic, exchange, compare_and_swap };
  Access& access;
  Kind kind;
  u64 (*apply)(u64 old, u64 data, u64 expected);
  int data;
  int expected;
  // Absent if the old value is not returned.
  const Operand& out;
  bool is_float;
  // Whether each half of the word is a number of its own.
  bool is_packed;
};

struct ScalarLoad {
  u64& address;
  const Operand& out;
  // Most read the kernel's arguments, which are all written, and which nothing else uses.
  bool is_of_arguments;
};

struct Fence {
  // Or else it acquires.
  bool releases;
};

struct Wait {
  // As s_waitcnt encodes them.
  u16 counters;
};

struct Trap {};

// Comes before an instruction that checks a mask, before each one of a function that may lack an
// s_waitcnt, and before those that vmcnt counts in a function with a direct load.
struct Probe {
  const Outline& outline;
  // Whether its function may lack an s_waitcnt.
  bool follows_waits;
};

// The wave arrives at the barrier of a cooperative grid, or still waits there.
struct GridBarrier {};

// Each active lane reads the lane that `sources` names, as `gather_lanes` does.
struct LaneGather {
  int out;
  int in;
  const u32* sources;
};

// As `swap_lanes` does.
struct LaneSwap {
  int first;
  int second;
  int distance;
};

// Between one lane of a vector register and a scalar.
struct LaneRead {
  const Operand& out;
  int in;
  int lane;
};

struct LaneWrite {
  int out;
  const Operand& in;
  int lane;
};

// The rest are so frequent that a wave sends them only once an observer has set its `is_traced`.
struct Traced {};

// Any instruction is about to run. A probe counts as one.
struct Step : Traced {};

struct VectorCompute : Traced {
  const VectorAlu& alu;
  // The instruction's own, with any indexing of registers applied.
  std::span<const Calculation> calculations;
  // Those that write a result.
  Mask lanes;
};

// All lanes take part, whatever EXEC is.
struct MatrixCompute : Traced {
  const MatrixProduct& product;
};

// All lanes are active.
struct LaneTranspose : Traced {
  int out;
  int in;
  const Transposition& transposition;
};

struct ScalarCompute : Traced {
  const ScalarCalculation& calculation;
};

// A scalar register is set by anything other than arithmetic, a load or a lane.
struct ScalarWrite : Traced {
  const Operand& out;
};

// The branch depends on whether `condition` is zero.
struct Branch : Traced {
  const Operand& condition;
  bool is_taken;
};

// An operand is read for anything other than arithmetic, a store's data or a branch.
struct OperandUse : Traced {
  enum Purpose { address, call, lane_number, wave_state };
  const Operand& operand;
  Purpose purpose;
};

}  // namespace emulator::event
