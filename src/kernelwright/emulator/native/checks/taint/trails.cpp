#include "checks/taint/trails.h"

#include <deque>
#include <mutex>
#include <unordered_map>

namespace emulator::taint {
namespace {

constexpr size_t kMaxTrails = (1 << 15) - 1;

struct Trails {
  std::mutex mutex;
  std::deque<Trail> all;
  std::unordered_map<std::string, uint16_t> numbers;
};

Trails& trails() {
  static Trails& only = *new Trails;
  return only;
}

}  // namespace

std::string unwritten_global(uint64_t bytes) {
  return "global memory that nobody wrote, in an allocation of " + std::to_string(bytes) +
         (bytes == 1 ? " byte," : " bytes,");
}

uint16_t number_of(const Trail& trail) {
  Fault fault{std::to_string(trail.kind) + trail.memory + trail.kernel};
  fault.places = trail.places;
  std::lock_guard lock(trails().mutex);
  uint16_t& number = trails().numbers[fault.key()];
  if (!number && trails().all.size() < kMaxTrails) {
    trails().all.push_back(trail);
    number = trails().all.size();
  }
  return number;
}

const Trail& trail_numbered(uint16_t number) {
  std::lock_guard lock(trails().mutex);
  return trails().all.at(number - 1);
}

}  // namespace emulator::taint
