#include "engine/format.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>

namespace emulator {
namespace {

struct Reader {
  std::span<const uint64_t> words;

  uint64_t number() {
    const uint64_t value = words.empty() ? 0 : words[0];
    skip(1);
    return value;
  }

  std::string string() {
    const auto* start = reinterpret_cast<const char*>(words.data());
    std::string text(start, std::find(start, start + words.size_bytes(), '\0'));
    skip(text.size() / 8 + 1);
    return text;
  }

  void skip(size_t count) { words = words.subspan(std::min(count, words.size())); }
};

template <typename Value>
std::string printed(const std::string& conversion, Value value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

// `conversion` runs from the percent sign to the letter.
std::string convert(std::string conversion, Reader& reader) {
  for (size_t star; (star = conversion.find('*')) != std::string::npos;) {
    const int value = reader.number();
    const bool is_absent = value < 0 && conversion[star - 1] == '.';
    conversion.replace(star - is_absent, 1 + is_absent, is_absent ? "" : std::to_string(value));
  }
  // The device has no long double, and the host would read one.
  std::erase(conversion, 'L');
  const char letter = conversion.back();
  if (letter == '%') return "%";
  if (letter == 's') {
    std::erase(conversion, 'l');
    return printed(conversion, reader.string().c_str());
  }
  const uint64_t value = reader.number();
  if (std::strchr("fFeEgGaA", letter)) return printed(conversion, std::bit_cast<double>(value));
  return std::strchr("diouxXcp", letter) ? printed(conversion, value) : "";
}

}  // namespace

std::string format(std::span<const uint64_t> words) {
  Reader reader{words};
  const std::string pattern = reader.string();
  std::string text;
  for (size_t position = 0; position < pattern.size();) {
    const size_t start = std::min(pattern.find('%', position), pattern.size());
    const size_t end = pattern.find_first_not_of("0123456789.*+-# hlLjzt", start + 1);
    if (end == std::string::npos) return text + pattern.substr(position);
    text += pattern.substr(position, start - position);
    text += convert(pattern.substr(start, end + 1 - start), reader);
    position = end + 1;
  }
  return text;
}

}  // namespace emulator
