#include "isa/common/line.h"

#include <charconv>

namespace emulator {
namespace {

// The next word, with its comma if it has one. Spaces within brackets do not end it.
Text next_word(Text& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  size_t length = 0;
  for (int depth = 0; length < rest.size() && (depth || rest[length] != ' '); ++length) {
    depth += (rest[length] == '(') - (rest[length] == ')');
  }
  const Text word = rest.substr(0, length);
  rest.remove_prefix(length);
  return word;
}

}  // namespace

void unsupported(Text kind, Text text) {
  throw Refusal{"its " + std::string(kind) + " `" + std::string(text) + "` is not supported"};
}

Line::Line(Text whole, uint64_t address, uint32_t first_word, const Target& target)
    : text(whole.substr(0, whole.find_last_not_of(' ') + 1)),
      address(address),
      first_word(first_word),
      target(target) {
  strip_prefix(text, "\t");
  Text rest = text;
  mnemonic = next_word(rest);
  for (const Text suffix : {"_e32", "_e64", "_sdwa", "_dpp"}) {
    if (strip_suffix(mnemonic, suffix)) encoding = suffix.substr(1);
  }
  for (bool is_operand = true; !rest.empty();) {
    Text word = next_word(rest);
    const bool has_comma = strip_suffix(word, ",");
    (is_operand ? operands_ : modifiers_).push_back(word);
    is_operand &= has_comma;
  }
}

Text Line::take_operand() {
  if (operands_left() == 0) throw Refusal{"it has fewer operands than expected"};
  return operands_[taken_++];
}

std::optional<Text> Line::take_modifier(Text name) {
  for (auto each = modifiers_.begin(); each != modifiers_.end(); ++each) {
    Text value = *each;
    if (strip_prefix(value, name) && (value.empty() || strip_prefix(value, ":"))) {
      modifiers_.erase(each);
      return value;
    }
  }
  return std::nullopt;
}

int64_t Line::take_number(Text name, int64_t otherwise) {
  const std::optional<Text> value = take_modifier(name);
  return value ? parse_integer(*value) : otherwise;
}

uint32_t Line::take_list(Text name, uint32_t otherwise, int width) {
  std::optional<Text> list = take_modifier(name);
  if (!list) return otherwise;
  if (!strip_around(*list, "[", "]")) unsupported("modifier", name);
  uint32_t bits = 0;
  for (int shift = 0; !list->empty(); shift += width) {
    bits |= parse_integer(next_item(*list)) << shift;
  }
  return bits;
}

void Line::take_all() {
  taken_ = operands_.size();
  modifiers_.clear();
}

void Line::require_all_taken() const {
  if (operands_left()) unsupported("operand", operands_[taken_]);
  if (!modifiers_.empty()) unsupported("modifier", modifiers_[0]);
}

void Line::require(uint32_t features) const {
  if (features & ~target.features) throw Refusal{std::string(target.arch) + " does not have it"};
}

int64_t parse_integer(Text text) {
  const bool is_negative = strip_prefix(text, "-");
  const int base = strip_prefix(text, "0x") ? 16 : 10;
  const char* end = text.data() + text.size();
  uint64_t value = 0;
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end)
    throw Refusal{"`" + std::string(text) + "` is not an integer"};
  return is_negative ? -value : value;
}

bool strip_prefix(Text& text, Text prefix) { return strip_around(text, prefix, ""); }
bool strip_suffix(Text& text, Text suffix) { return strip_around(text, "", suffix); }

bool strip_around(Text& text, Text prefix, Text suffix) {
  const size_t length = prefix.size() + suffix.size();
  if (text.size() < length || !text.starts_with(prefix) || !text.ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - length);
  return true;
}

Text next_item(Text& list) {
  Text item = list.substr(0, list.find(','));
  list.remove_prefix(std::min(item.size() + 1, list.size()));
  strip_prefix(item, " ");
  return item;
}

}  // namespace emulator
