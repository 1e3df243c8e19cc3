// The state of one wave: 64 threads that run in lock step.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "engine/lanes.h"

namespace emulator {

class Block;
struct Instruction;

// Accumulator registers follow the ordinary vector registers.
constexpr int kFirstAccumulator = 256;
// Hardware has none of those from here on. Four hold data on its way through an instruction of two
// steps, and one the places in shared memory that it is for.
constexpr int kStaging = 512;
constexpr int kStagedPlaces = kStaging + 4;
constexpr int kVectorRegisters = kStagedPlaces + 1;

// Scalar registers that have names. Those from kScc on are read as registers, but hardware has
// none.
enum Scalar : uint16_t {
  kFlatScratch = 102,
  kVcc = 106,
  kM0 = 124,
  kExec = 126,
  kScc = 128,
  kSharedBase = 130,
  kPrivateBase = 132,
  // A copy of that bit of `mode`, for the conversions that take it as an operand.
  kSaturation = 134,
  kScalarRegisters = 135,
};

// Flat addresses in these two ranges, of 4 GB each, mean shared and private memory.
constexpr uint64_t kSharedWindow = uint64_t{1} << 60;
constexpr uint64_t kPrivateWindow = uint64_t{2} << 60;

struct Wave {
  enum class State { running, paused, at_barrier, ended };

  alignas(64) uint32_t vectors[kVectorRegisters * kLanes];
  uint32_t scalars[kScalarRegisters];
  // Hardware's MODE register: rounding, denormals, and the indexing of registers.
  uint32_t mode;
  State state;
  // The wave pauses when this is spent, so that a loop cannot keep the others from running.
  int budget;
  const Instruction* current;
  const Instruction* next;
  // An observer sets this to get the events for each instruction: see isa/common/events.h.
  bool is_traced;
  Block* block;
  int index;
  uint32_t register_count;
  uint64_t clock;
  // While it waits at the barrier of a whole grid, the count of arrivals that lets it go on.
  uint64_t awaited_arrivals;
  std::vector<uint64_t> return_addresses;
  // Each lane's private memory in turn.
  std::vector<uint8_t> private_memory;
  uint32_t private_bytes;

  uint32_t* vector(int index) { return vectors + index * kLanes; }
  uint64_t pair(int index) const { return scalars[index] | uint64_t{scalars[index + 1]} << 32; }
  void set_pair(int index, uint64_t value) { std::memcpy(scalars + index, &value, sizeof value); }
  uint64_t lane_value(int index, int words, int lane) {
    return vector(index)[lane] | (words > 1 ? uint64_t{vector(index + 1)[lane]} << 32 : 0);
  }
  Mask exec() const { return pair(kExec); }

  void spend(int cost) {
    if ((budget -= cost) <= 0) state = State::paused;
  }
  // The current instruction's address in the code object's file, then those of the calls to it.
  std::vector<uint64_t> stack() const;
};

}  // namespace emulator
