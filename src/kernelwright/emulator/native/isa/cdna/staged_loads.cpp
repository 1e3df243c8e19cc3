// Loads whose data does not go straight into registers: direct loads into shared memory, and
// transposing reads of it. Each is a plain load into the staging registers and then a second step,
// so the checks follow both as they do any other.

#include "isa/cdna/loads_stores.h"
#include "isa/common/transposition.h"

namespace emulator {
namespace {

struct DirectLoad {
  Text name;
  // What a lane stores, and how far it is from the next. A byte or a half fills a word.
  Text stored = "b32";
  u32 stride = 4;
  uint32_t needs = 0;
};

constexpr DirectLoad kDirectLoads[] = {
    {"ubyte"},
    {"sbyte"},
    {"ushort"},
    {"sshort"},
    {"dword"},
    {"dwordx3", "b96", 16, kCdna4},
    {"dwordx4", "b128", 16, kCdna4},
};

struct TransposingRead {
  Text name;
  Text width;
  int words;
  int element_bits;
};

constexpr TransposingRead kTransposingReads[] = {
    {"ds_read_b64_tr_b16", "b64", 2, 16},
    {"ds_read_b64_tr_b8", "b64", 2, 8},
    {"ds_read_b64_tr_b4", "b64", 2, 4},
    {"ds_read_b96_tr_b6", "b96", 3, 6},
};

// Hardware skips a load that is for no place in shared memory. Triton masks a wave with this one.
constexpr u32 kNowhere = 0x7fffffff;

// The lanes' data lies side by side from the place in M0. The instruction's offset moves both the
// source and that place.
Owned direct_load(Line& line, Encoding encoding, const DirectLoad& form) {
  const Address source = take_memory_operands(line, encoding, false, 0).address;
  const Operand places{Operand::Kind::vector, Type::b32, kStagedPlaces, 1};
  const Address target{Encoding::ds, places, scalar_operand(kM0), source.offset};
  return instruction([load = load_into(kStaging, form.name, source),
                      store = store_from(kStaging, form.stored, target),
                      stride = form.stride](Wave& wave) {
    notify(wave, event::OperandUse{{}, scalar_operand(kM0), event::OperandUse::address});
    if (wave.scalars[kM0] == kNowhere) return;
    load->execute(wave);
    u32* offsets = wave.vector(kStagedPlaces);
    EACH_LANE(lane) offsets[lane] = lane * stride;
    store->execute(wave);
  });
}

Owned transposing_read(Line& line, const TransposingRead& form) {
  line.require(kCdna4);
  const MemoryOperands operands = take_memory_operands(line, Encoding::ds, true, 0);
  return instruction([load = load_into(kStaging, form.width, operands.address),
                      &transposition = Transposition::of(form.words, form.element_bits),
                      out = operands.result.index](Wave& wave) {
    if (!wave.exec()) return;
    // The manual leaves the result undefined.
    if (wave.exec() != kAllLanes) refuse(wave, "a transposing read with inactive lanes");
    load->execute(wave);
    notify(wave, event::LaneTranspose{{}, out, kStaging, transposition});
    transposition.apply(wave.vector(kStaging), wave.vector(out));
  });
}

}  // namespace

Owned decode_staged_load(Line& line) {
  Text name = line.mnemonic;
  if (const TransposingRead* form = find_row(kTransposingReads, name)) {
    return transposing_read(line, *form);
  }
  const std::optional<Encoding> encoding = strip_encoding(name);
  if (!encoding || !strip_prefix(name, "load_")) return nullptr;
  if (strip_prefix(name, "lds_")) {
    line.require(kCdna3);
  } else if (!line.take_flag("lds")) {
    return nullptr;
  }
  const DirectLoad* form = line.find(kDirectLoads, name);
  if (!form) throw Refusal{kNotImplemented};
  return direct_load(line, *encoding, *form);
}

}  // namespace emulator
