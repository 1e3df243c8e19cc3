#include "isa/cdna/decode.h"

namespace emulator {
namespace {

constexpr Owned (*kFamilies[])(Line&) = {
    decode_control, decode_wave_state, decode_scalar_alu,  decode_scalar_load,   decode_cross_lane,
    decode_matrix,  decode_vector_alu, decode_staged_load, decode_load_or_store, decode_atomic,
};

}  // namespace

Owned decode(Line& line) try {
  for (const auto family : kFamilies) {
    Owned decoded = family(line);
    if (!decoded) continue;
    line.require_all_taken();
    decoded->address = line.address;
    return decoded;
  }
  // The disassembler prints what it cannot decode as data.
  if (!line.mnemonic.starts_with('.')) throw Refusal{kNotImplemented};
  throw Refusal{"LLVM knows no such instruction for " + std::string(line.target.arch)};
} catch (const Refusal& refused) {
  return refusal(line.address, "the instruction `" + std::string(line.text) + "`", refused.reason);
}

Owned refusal(uint64_t address, std::string what, std::string reason) {
  Owned refused = instruction([what, reason](Wave& wave) { refuse(wave, what, reason); });
  refused->address = address;
  return refused;
}

}  // namespace emulator
