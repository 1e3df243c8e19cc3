// One line of LLVM's disassembly, split into its mnemonic, operands and modifiers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/target.h"

namespace emulator {

using Text = std::string_view;

// Thrown for a line that cannot be run. The reason is a clause of the user's message.
struct Refusal {
  std::string reason;
};

// `kind` is "operand" or "modifier".
[[noreturn]] void unsupported(Text kind, Text text);

class Line {
 public:
  Line(Text text, uint64_t address, uint32_t first_word, const Target& target);

  // The row with this name whose `needs` the target has. Null if no row has the name.
  template <typename Table>
  auto find(const Table& table, Text name) const -> decltype(&*std::begin(table)) {
    uint32_t needs = 0;
    for (const auto& row : table) {
      if (row.name == name && !((needs = row.needs) & ~target.features)) return &row;
    }
    require(needs);
    return nullptr;
  }
  // Refuses the line unless the target has these features, which are those of gpu_targets.py.
  void require(uint32_t features) const;

  size_t operands_left() const { return operands_.size() - taken_; }
  Text take_operand();
  // For `offset:16` this is "16", and for `clamp` it is empty.
  std::optional<Text> take_modifier(Text name);
  bool take_flag(Text name) { return take_modifier(name).has_value(); }
  int64_t take_number(Text name, int64_t otherwise = 0);
  // For `op_sel:[1,0,1]` this is 0b101. Each entry fills `width` bits, the first the lowest.
  uint32_t take_list(Text name, uint32_t otherwise = 0, int width = 1);
  void take_all();
  void require_all_taken() const;

  Text text;
  // Without the suffix that names its encoding, such as _e64 or _dpp.
  Text mnemonic;
  Text encoding;
  uint64_t address;
  uint32_t first_word;
  const Target& target;

 private:
  std::vector<Text> operands_;
  std::vector<Text> modifiers_;
  size_t taken_ = 0;
};

// Decimal, or hexadecimal after 0x. Either may be negative.
int64_t parse_integer(Text text);
// These shorten the text if it has such a start or end, and say whether it had.
bool strip_prefix(Text& text, Text prefix);
bool strip_suffix(Text& text, Text suffix);
bool strip_around(Text& text, Text prefix, Text suffix);
// The text up to the next comma, which is removed from `list` along with the comma.
Text next_item(Text& list);

// The row with this name, or null, in a table that is the same for all targets.
template <typename Table>
auto find_row(const Table& table, Text name) -> decltype(&*std::begin(table)) {
  for (const auto& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace emulator
