#include "isa/common/dpp.h"

namespace emulator {
namespace {

// A wave has four rows of 16 lanes, and a row has four banks of 4.
constexpr int kRow = 16;
constexpr int kNone = -1;

int row_start(int lane) { return lane & -kRow; }
int in_same_row(int lane, int source) {
  return row_start(source) == row_start(lane) ? source : kNone;
}

// The last lane of the row before, or of the wave's first half. Without one, the lane itself.
int broadcast_source(int lane, int last) { return lane <= last ? lane : (lane & ~last) - 1; }

struct Pattern {
  Text name;
  int (*source)(int lane, int amount);
};

constexpr Pattern kPatterns[] = {
    {"quad_perm", [](int lane, int picks) { return (lane & -4) + (picks >> 2 * (lane % 4) & 3); }},
    {"row_shl", [](int lane, int amount) { return in_same_row(lane, lane + amount); }},
    {"row_shr", [](int lane, int amount) { return in_same_row(lane, lane - amount); }},
    {"row_ror", [](int lane, int amount) { return row_start(lane) + ((lane - amount) & 15); }},
    {"wave_shl", [](int lane, int) { return lane + 1 < kLanes ? lane + 1 : kNone; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) % kLanes; }},
    {"wave_ror", [](int lane, int) { return (lane + kLanes - 1) % kLanes; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_bcast", broadcast_source},
    {"row_newbcast", [](int lane, int source) { return row_start(lane) + source; }},
};

// The number after the pattern's name, if the line has this pattern.
std::optional<int> take_amount(Line& line, Text name) {
  if (name == "quad_perm") {
    const int picks = line.take_list(name, kNone, 2);
    return picks == kNone ? std::nullopt : std::optional(picks);
  }
  const std::optional<Text> text = line.take_modifier(name);
  if (!text) return std::nullopt;
  return text->empty() ? 0 : parse_integer(*text);
}

}  // namespace

Dpp::Dpp(Line& line) : writes_without_source_(line.take_flag("bound_ctrl")) {
  const int64_t rows = line.take_number("row_mask", 0xf),
                banks = line.take_number("bank_mask", 0xf);
  for (int lane = 0; lane < kLanes; ++lane) {
    enabled_ |= Mask(rows >> lane / kRow & banks >> lane % kRow / 4 & 1) << lane;
  }
  for (const Pattern& pattern : kPatterns) {
    if (const std::optional<int> amount = take_amount(line, pattern.name)) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const int source = pattern.source(lane, *amount);
        sources_[lane] = source == kNone ? lane : source;
        with_any_source_ |= Mask{source != kNone} << lane;
      }
      return;
    }
  }
  throw Refusal{"its DPP pattern is not supported"};
}

Mask Dpp::with_source(Mask exec) const {
  if (exec == kAllLanes) return with_any_source_;
  Lanes is_active;
  EACH_LANE(lane) is_active[lane] = has_lane(exec, sources_[lane]);
  return nonzero(is_active) & with_any_source_;
}

Mask Dpp::writing_lanes(Mask exec) const {
  return exec & enabled_ & (writes_without_source_ ? kAllLanes : with_source(exec));
}

void Dpp::permute(Mask exec, const uint32_t* from, uint32_t* to) const {
  expand(with_source(exec), to);
  EACH_LANE(lane) to[lane] &= from[sources_[lane]];
}

}  // namespace emulator
