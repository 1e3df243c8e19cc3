#include "checks/wrong_masks.h"

#include "engine/block.h"
#include "engine/source_notes.h"

namespace emulator {
namespace {

constexpr char kTrapped[] = "HIP traps, since the mask of a `_sync` function ";

bool is_at_mask_check(const Wave& wave) {
  return wave.current->note && wave.current->note->kind == SourceNote::mask_check;
}

// Such as "4 lanes (0-2, 7)".
std::string lane_list(Mask lanes) {
  const int count = std::popcount(lanes);
  std::string list;
  while (lanes) {
    const int first = first_lane(lanes), last = first + std::countr_one(lanes >> first) - 1;
    list += (list.empty() ? "" : ", ") + std::to_string(first);
    if (last > first) list += "-" + std::to_string(last);
    lanes &= kAllLanes << last << 1;
  }
  return std::to_string(count) + (count == 1 ? " lane (" : " lanes (") + list + ")";
}

}  // namespace

// HIP requires that the mask is the lanes that run the call with that mask. Its other comparisons
// there are with zero, or with the first lane's own mask.
void WrongMasks::on(Wave& wave, const event::Probe& probe) {
  const std::vector<Operand>& operands = probe.outline.operands;
  const Mask active = wave.exec();
  if (!is_at_mask_check(wave) || operands.size() < 2 || !active) return;
  const auto value_of = [&](const Operand& operand) {
    if (!operand.is_vector()) return operand.uniform(wave);
    return wave.lane_value(operand.index, operand.count, first_lane(active));
  };
  const Mask first = value_of(operands.end()[-2]), second = value_of(operands.back());
  if (!first || !second || (first == active) == (second == active)) return;
  const std::string message = kTrapped + ("names " + lane_list(first == active ? second : first)) +
                              ", but the call with that mask is reached by " + lane_list(active);
  explained_.emplace(wave.index,
                     stop_at(wave, first_lane(active), Outcome::faulted, kWrongMask, message));
}

void WrongMasks::on(Wave& wave, const event::Trap&) {
  if (explained_.contains(wave.index)) throw explained_.at(wave.index);
  if (!is_at_mask_check(wave)) return;
  throw stop_at(wave, first_lane(wave.exec()), Outcome::faulted, kWrongMask,
                std::string(kTrapped) + "does not name the lanes that reach the call");
}

}  // namespace emulator
