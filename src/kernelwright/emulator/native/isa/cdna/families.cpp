#include "isa/cdna/families.h"

#include "engine/stop.h"

namespace emulator {
namespace {

constexpr Owned (*kFamilies[])(Line&) = {
    decode_control,    decode_wave_state, decode_scalar_alu,    decode_scalar_load,
    decode_cross_lane, decode_vector_alu, decode_load_or_store, decode_atomic,
};

Owned decode_if_known(Line& line) {
  try {
    for (const auto family : kFamilies) {
      Owned decoded = family(line);
      if (!decoded) continue;
      // Taint is not followed through a wave's own state.
      decoded->drops_taint |= family == decode_wave_state;
      return line.is_all_taken() ? std::move(decoded) : nullptr;
    }
  } catch (const NotUnderstood&) {
  }
  return nullptr;
}

}  // namespace

Owned decode(Line& line) {
  Owned decoded = decode_if_known(line);
  if (!decoded) return refusal("the instruction `" + std::string(line.text) + "`", line.address);
  decoded->address = line.address;
  return decoded;
}

Owned refusal(std::string what, uint64_t address) {
  Owned refused = instruction([what](Wave& wave) { refuse(wave, what); });
  refused->address = address;
  return refused;
}

}  // namespace emulator
