// Loads into scalar registers, mostly of a kernel's arguments.

#include "isa/cdna/decode.h"

namespace emulator {

Owned decode_scalar_load(Line& line) {
  if (!line.mnemonic.starts_with("s_load_dword")) return nullptr;
  const Operand out = take_scalar(line), base = take_scalar(line);
  const Operand offset = parse_operand(line.take_operand(), Type::b64);
  const int64_t more = line.take_number("offset");
  line.take_flag("glc");
  return instruction([=](Wave& wave) {
    uint64_t address = (base.uniform(wave) + offset.uniform(wave) + more) & -4;
    notify(wave, event::OperandUse{{}, base, event::OperandUse::address});
    notify(wave, event::OperandUse{{}, offset, event::OperandUse::address});
    notify(wave, event::ScalarLoad{address, out, wave.block->dispatch().is_argument(address)});
    const auto* words = reinterpret_cast<const uint32_t*>(address);
    for (int word = 0; word < out.count; ++word) wave.scalars[out.index + word] = words[word];
  });
}

}  // namespace emulator
