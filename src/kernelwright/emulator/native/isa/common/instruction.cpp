#include "isa/common/instruction.h"

#include <memory_resource>
#include <mutex>

namespace emulator {
namespace {

// A cache line, which is also the most that any member asks for.
constexpr size_t kInstructionAlignment = alignof(Lanes);

struct InstructionPool {
  std::mutex mutex;
  std::pmr::unsynchronized_pool_resource memory;
};

// Never destroyed: kernels are still launched while the process exits.
InstructionPool& instruction_pool() {
  static InstructionPool& only = *new InstructionPool;
  return only;
}

size_t whole_lines(size_t bytes) {
  return (bytes + kInstructionAlignment - 1) & -kInstructionAlignment;
}

}  // namespace

void* Instruction::operator new(size_t bytes) {
  std::lock_guard lock(instruction_pool().mutex);
  return instruction_pool().memory.allocate(whole_lines(bytes), kInstructionAlignment);
}

void Instruction::operator delete(void* instruction, size_t bytes) {
  std::lock_guard lock(instruction_pool().mutex);
  instruction_pool().memory.deallocate(instruction, whole_lines(bytes), kInstructionAlignment);
}

}  // namespace emulator
