// Writes JSON, which is how the emulator tells Python anything.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace emulator {

inline std::string json(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char character : text) {
    char escape[7];
    std::snprintf(escape, sizeof escape, "\\u%04x", character);
    const bool is_plain = character >= ' ' && character != '"' && character != '\\';
    quoted += is_plain ? std::string(1, character) : escape;
  }
  return quoted + '"';
}

inline std::string json(uint64_t number) { return std::to_string(number); }

// `describe` gives the JSON of an item.
template <typename Items, typename Describe>
std::string json_list(const Items& items, Describe describe) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ", ") + describe(item);
  return "[" + list + "]";
}

template <typename Items>
std::string json_list(const Items& items) {
  return json_list(items, [](const auto& item) { return json(item); });
}

// Each name with the JSON of its value.
using JsonFields = std::vector<std::pair<std::string, std::string>>;

inline std::string json_object(const JsonFields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text += (text.empty() ? "" : ", ") + json(name) + ": " + value;
  }
  return "{" + text + "}";
}

}  // namespace emulator
