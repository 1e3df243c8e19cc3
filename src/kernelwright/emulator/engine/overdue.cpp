#include "engine/overdue.h"

#include <chrono>
#include <cstdlib>

namespace emulator {

bool is_past_deadline() {
  static const char* text = std::getenv("KERNELWRIGHT_EMULATOR_DEADLINE");
  static const std::chrono::duration<double> deadline(text ? std::atof(text) : 0);
  return deadline.count() > 0 && std::chrono::system_clock::now().time_since_epoch() > deadline;
}

void Overdue::add(const std::vector<std::unique_ptr<Block>>& blocks, bool is_unfinished) {
  is_unfinished_ |= is_unfinished;
  for (const auto& block : blocks) {
    for (const auto& wave : block->waves()) {
      if (wave->state == Wave::State::ended) continue;
      Group& group = groups_[{wave->state == Wave::State::at_barrier, wave->stack()}];
      ++group.waves;
      if (block->number() >= group.block) continue;
      group.block = block->number();
      group.stop = stop_at(*wave, first_lane(wave->exec()), Outcome::timed_out, kTimeout,
                           "it was still running when the time ran out");
    }
  }
}

std::optional<Stop> Overdue::stop() const {
  constexpr size_t kMostPlaces = 4;
  if (!is_unfinished_) return std::nullopt;
  if (groups_.empty()) {
    return Stop{Outcome::timed_out, {kTimeout, "it had blocks left when the time ran out"}};
  }
  Stop stop = groups_.begin()->second.stop;
  stop.fault.places.clear();
  for (const auto& [key, group] : groups_) {
    const auto& [is_at_barrier, stack] = key;
    const std::string waves = std::to_string(group.waves) + (group.waves == 1 ? " wave" : " waves");
    stop.fault.places.push_back({waves + (is_at_barrier ? " at a barrier" : " running"), stack});
    if (stop.fault.places.size() == kMostPlaces) break;
  }
  return stop;
}

}  // namespace emulator
