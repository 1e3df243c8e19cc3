#include "engine/stop.h"

#include <map>

#include "engine/block.h"
#include "engine/call_site.h"
#include "engine/waivers.h"

namespace emulator {

std::vector<uint64_t> Wave::stack() const {
  constexpr uint64_t kCallBytes = 4;
  std::vector<uint64_t> addresses{current->address};
  for (auto each = return_addresses.rbegin(); each != return_addresses.rend(); ++each) {
    addresses.push_back(*each - kCallBytes - block->code().base());
  }
  return addresses;
}

Stop stop_at(const Wave& wave, int lane, Outcome outcome, const char* code, std::string message) {
  Fault fault{code, std::move(message)};
  fault.block = wave.block->position();
  fault.thread = wave.block->thread(wave.index * kLanes + lane % kLanes);
  fault.places = {{"here", wave.stack()}};
  return {outcome, fault};
}

void fail(const Block& block, Stop stop) {
  place_in(block.dispatch().launch, stop.fault);
  if (block.is_copy() || !is_waived(stop.fault)) throw stop;
}

void warn(const Block& block, Stop stop) {
  if (!block.is_copy()) block.dispatch().warnings.add(block.number(), std::move(stop.fault));
}

void place_in(const Launch& launch, Fault& fault) {
  const CodeObject& code = *launch.kernel.object;
  if (code.is_module() && launch.site && !fault.places.empty() && fault.places[0].object.empty()) {
    const Place site = launch.site->place("");
    fault.places[0].script = site.script;
    fault.places[0].line = site.line;
  }
  for (Place& place : fault.places) {
    if (place.object.empty()) place.object = code.file();
  }
}

void refuse(const Wave& wave, const std::string& what, const std::string& reason) {
  throw stop_at(wave, first_lane(wave.exec()), Outcome::not_emulated, kNotEmulated,
                what + " is not emulated" + (reason.empty() ? "" : ": " + reason));
}

Stop stop_unfinished(const std::vector<const Block*>& blocks, const char* code,
                     const std::string& message) {
  constexpr size_t kMaxPlaces = 4;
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
    if (stop.fault.places.size() == kMaxPlaces) break;
  }
  return stop;
}

}  // namespace emulator
