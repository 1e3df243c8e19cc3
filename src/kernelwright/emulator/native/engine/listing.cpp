#include "engine/listing.h"

#include <algorithm>
#include <cstdlib>

#include "checks/wait_counters.h"
#include "isa/cdna/decode.h"

namespace emulator {
namespace {

// A line of code is a tab, the instruction, this mark, its address, a colon, and its words.
constexpr std::string_view kComment = "// ";

uint64_t address_after(std::string_view text, size_t mark) {
  if (mark == text.npos) return UINT64_MAX;
  return std::strtoull(&text[mark + kComment.size()], nullptr, 16);
}

bool has_note(const Instruction& instruction, SourceNote::Kind kind) {
  return instruction.note && instruction.note->kind == kind;
}

void complete_outlines(const std::vector<Owned>& code, std::span<Outline> outlines) {
  for (size_t position = 0; position < code.size(); ++position) {
    const Instruction& instruction = *code[position];
    outlines[position].is_hidden_store = has_note(instruction, SourceNote::assembly);
    if (!instruction.target_address) continue;
    const auto target =
        std::ranges::lower_bound(code, instruction.target_address, {}, &Instruction::address);
    outlines[position].target = target - code.begin();
  }
}

void mark_loads(const std::vector<Owned>& code, std::span<const Outline> outlines) {
  const bool has_swap = std::ranges::any_of(outlines, &Outline::is_compare_and_swap);
  const size_t loop_with_a_call = last_loop_with_a_call(outlines);
  for (size_t position = 0; position < code.size(); ++position) {
    code[position]->starts_atomic_loop =
        position < loop_with_a_call || (has_swap && starts_atomic_loop(outlines.subspan(position)));
    code[position]->polls = polls(outlines, position);
  }
}

// A probe is an instruction of its own, before the one that it reports. So other code pays nothing.
std::vector<Owned> with_probes(std::vector<Owned> code, std::span<const Outline> outlines) {
  const bool follows_waits = !always_waits(outlines);
  const bool has_direct_load = std::ranges::any_of(outlines, &Outline::is_direct_load);
  std::vector<Owned> all;
  for (size_t position = 0; position < code.size(); ++position) {
    if (follows_waits || (has_direct_load && outlines[position].counts_in_vmcnt()) ||
        has_note(*code[position], SourceNote::mask_check)) {
      all.push_back(instruction([outline = outlines[position], follows_waits](Wave& wave) {
        notify(wave, event::Probe{outline, follows_waits});
      }));
      all.back()->address = code[position]->address;
      all.back()->note = code[position]->note;
    }
    all.push_back(std::move(code[position]));
  }
  return all;
}

}  // namespace

const Instruction* Listing::instruction_at(uint64_t address) {
  std::lock_guard lock(mutex_);
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin()) return nullptr;
  auto& [start, function] = *std::prev(after);
  // One that is written in assembly often states no size.
  if (function.end == start) function.end = after == functions_.end() ? UINT64_MAX : after->first;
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
  std::vector<Outline> outlines;
  for (size_t mark = first_line_from(start); address_after(text, mark) < function.end;
       mark = text.find(kComment, mark + 1)) {
    const size_t first = text.rfind('\n', mark) + 1;
    const uint32_t word = std::strtoul(&text[text.find(':', mark) + 1], nullptr, 16);
    Line line(text.substr(first, mark - first), address_after(text, mark), word, target());
    outlines.push_back(outline_of(line));
    instructions.push_back(decode(line));
    if (notes_.contains(line.address)) instructions.back()->note = &notes_.at(line.address);
  }
  complete_outlines(instructions, outlines);
  mark_loads(instructions, outlines);
  instructions = with_probes(std::move(instructions), outlines);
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
