#include "engine/wave.h"

#include <algorithm>

#include "engine/block.h"
#include "isa/common/instruction.h"

namespace emulator {

Taint& Wave::start_taint() {
  if (taint) return *taint;
  if (!spare_taint) spare_taint = std::make_unique<Taint>();
  taint = spare_taint.get();
  for (const int first : {0, kFirstAccumulator}) {
    std::fill_n(taint->vector(first), register_count * kLanes, 0);
  }
  std::ranges::fill(taint->scalar_bits, 0);
  taint->private_words.assign(private_memory.size() / 4, 0);
  return *taint;
}

std::vector<uint64_t> Wave::stack() const {
  constexpr uint64_t kCallBytes = 4;
  std::vector<uint64_t> addresses{current->address};
  for (auto each = return_addresses.rbegin(); each != return_addresses.rend(); ++each) {
    addresses.push_back(*each - kCallBytes - block->code().base());
  }
  return addresses;
}

}  // namespace emulator
