#include "engine/listing.h"

#include <algorithm>
#include <cstdlib>

#include "isa/cdna/decode.h"

namespace emulator {
namespace {

// A line of code is a tab, the instruction, this mark, its address, a colon, and its words.
constexpr std::string_view kComment = "// ";

uint64_t address_after(std::string_view text, size_t mark) {
  if (mark == text.npos) return UINT64_MAX;
  return std::strtoull(&text[mark + kComment.size()], nullptr, 16);
}

}  // namespace

const Instruction* Listing::instruction_at(uint64_t address) {
  std::lock_guard lock(mutex_);
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin()) return nullptr;
  auto& [start, function] = *std::prev(after);
  if (address >= function.end) return nullptr;
  if (function.instructions.empty()) read(start, function);
  return function.at(address);
}

const Instruction* Listing::Function::at(uint64_t address) const {
  const auto found = std::ranges::lower_bound(instructions, address, {}, &Instruction::address);
  return found != instructions.end() && (*found)->address == address ? found->get() : nullptr;
}

// The lines are in the order of their addresses, so even a huge listing needs no index.
size_t Listing::first_line_from(uint64_t address) const {
  const std::string_view text = file_.bytes();
  size_t low = 0, high = text.size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (address_after(text, text.find(kComment, middle)) < address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return text.find(kComment, low);
}

void Listing::read(uint64_t start, Function& function) const {
  const std::string_view text = file_.bytes();
  auto& instructions = function.instructions;
  for (size_t mark = first_line_from(start); address_after(text, mark) < function.end;
       mark = text.find(kComment, mark + 1)) {
    const size_t first = text.rfind('\n', mark) + 1;
    const uint32_t word = std::strtoul(&text[text.find(':', mark) + 1], nullptr, 16);
    Line line(text.substr(first, mark - first), address_after(text, mark), word, target());
    instructions.push_back(decode(line));
  }
  instructions.push_back(refusal(function.end, "running past the end of a function"));

  const Instruction* next = instructions.back().get();
  for (auto each = instructions.rbegin(); each != instructions.rend(); ++each) {
    Instruction& instruction = **each;
    instruction.next = next;
    if (instruction.target_address) instruction.target = function.at(instruction.target_address);
    if (instruction.has_effect) next = &instruction;
  }
}

}  // namespace emulator
