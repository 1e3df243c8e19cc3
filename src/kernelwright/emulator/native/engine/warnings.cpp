#include "engine/warnings.h"

namespace emulator {

void Warnings::add(uint64_t block, Fault fault) {
  fault.is_warning = true;
  const auto [kept, is_new] = earliest_.try_emplace(fault.key());
  if (is_new || block < kept->second.first) kept->second = {block, std::move(fault)};
}

void Warnings::add(const Warnings& others) {
  for (const auto& [key, warning] : others.earliest_) add(warning.first, warning.second);
}

std::vector<Fault> Warnings::up_to(uint64_t last_block) const {
  std::vector<Fault> faults;
  for (const auto& [key, warning] : earliest_) {
    if (warning.first <= last_block) faults.push_back(warning.second);
  }
  return faults;
}

}  // namespace emulator
