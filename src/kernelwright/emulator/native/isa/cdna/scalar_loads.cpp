// Loads into scalar registers, mostly of a kernel's arguments.

#include "engine/access.h"
#include "engine/hang_check.h"
#include "engine/stop.h"
#include "isa/cdna/families.h"
#include "isa/common/operand.h"

namespace emulator {

Owned decode_scalar_load(Line& line) {
  if (!line.mnemonic.starts_with("s_load_dword")) return nullptr;
  const Operand out = take_scalar(line), base = take_scalar(line);
  const Operand offset = parse_operand(line.take_operand(), Type::b64);
  const int64_t more = line.take_number("offset");
  line.take_flag("glc");
  return instruction([=](Wave& wave) {
    const uint64_t address = (base.uniform(wave) + offset.uniform(wave) + more) & -4;
    if (wave.taint) {
      require_sound_scalars(wave, base.index, 2, "an address");
      require_sound_scalars(wave, offset.index, offset.count, "an address");
      std::fill_n(wave.taint->scalar_bits + out.index, out.count, 0);
      if (HangCheck* check = hang_check_of(wave)) check->note_global_read(address);
    }
    const auto* words = static_cast<const uint32_t*>(locate_scalar(wave, address, 4 * out.count));
    for (int word = 0; word < out.count; ++word) wave.scalars[out.index + word] = words[word];
  });
}

}  // namespace emulator
