#include "engine/target.h"

#include "engine/settings.h"

namespace emulator {
namespace {

constexpr Target kTargets[] = {
    {"gfx942", "AMD Instinct MI300X", 9, 4, 304, 64 << 10},
    {"gfx90a", "AMD Instinct MI210", 9, 0, 104, 64 << 10},
    {"gfx950", "AMD Instinct MI355X", 9, 5, 256, 160 << 10},
};

const Target& chosen_target() {
  for (const Target& each : kTargets) {
    if (each.arch == settings().arch) return each;
  }
  return kTargets[0];
}

}  // namespace

const Target& target() {
  static const Target& chosen = chosen_target();
  return chosen;
}

}  // namespace emulator
