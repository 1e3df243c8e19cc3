#include "engine/unfinished.h"

#include <map>

namespace emulator {

Stop stop_unfinished(const std::vector<const Block*>& blocks, const char* code,
                     const std::string& message) {
  constexpr size_t kMostPlaces = 4;
  // By whether the waves wait at a barrier, then by their place.
  std::map<std::pair<bool, std::vector<uint64_t>>, std::vector<const Wave*>> groups;
  for (const Block* block : blocks) {
    for (const auto& wave : block->waves()) {
      if (wave->state == Wave::State::ended) continue;
      groups[{wave->state == Wave::State::at_barrier, wave->stack()}].push_back(wave.get());
    }
  }
  if (groups.empty()) return {Outcome::timed_out, {code, message}};
  const Wave& first = *groups.begin()->second.front();
  Stop stop = stop_at(first, first_lane(first.exec()), Outcome::timed_out, code, message);
  stop.fault.places.clear();
  for (const auto& [key, group] : groups) {
    const auto& [is_at_barrier, stack] = key;
    const std::string waves =
        std::to_string(group.size()) + (group.size() > 1 ? " waves" : " wave");
    stop.fault.places.push_back({waves + (is_at_barrier ? " at a barrier" : " running"), stack});
    if (stop.fault.places.size() == kMostPlaces) break;
  }
  return stop;
}

}  // namespace emulator
