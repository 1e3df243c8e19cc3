// One line of LLVM's disassembly, split into its mnemonic, operands and modifiers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace emulator {

using Text = std::string_view;

// Thrown for any part of a line that is not understood. The instruction is then refused.
struct NotUnderstood {};

class Line {
 public:
  Line(Text text, uint64_t address, uint32_t first_word);

  size_t operands_left() const { return operands_.size() - taken_; }
  Text take_operand();
  // For `offset:16` this is "16", and for `clamp` it is empty.
  std::optional<Text> take_modifier(Text name);
  bool take_flag(Text name) { return take_modifier(name).has_value(); }
  int64_t take_number(Text name, int64_t otherwise = 0);
  // For `op_sel:[1,0,1]` this is 0b101. Each entry fills `width` bits, the first the lowest.
  uint32_t take_list(Text name, uint32_t otherwise = 0, int width = 1);
  void take_all();
  bool is_all_taken() const { return operands_left() == 0 && modifiers_.empty(); }

  Text text;
  // Without the suffix that names its encoding, such as _e64 or _dpp.
  Text mnemonic;
  Text encoding;
  uint64_t address;
  uint32_t first_word;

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

// The row of a table that has this name, or null.
template <typename Table>
auto find_row(const Table& table, Text name) -> decltype(&*std::begin(table)) {
  for (const auto& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace emulator
