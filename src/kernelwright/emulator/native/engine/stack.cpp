#include "engine/stack.h"

#include <algorithm>

namespace emulator {

uint32_t stack_limit = 1024;

uint32_t private_bytes_for(const Kernel& kernel) {
  return std::max((kernel.private_bytes + 15) & -16, kernel.has_dynamic_stack ? stack_limit : 0);
}

}  // namespace emulator
