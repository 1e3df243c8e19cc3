// Vector loads and stores, in global, shared and private memory.

#include "isa/cdna/loads_stores.h"

#include "isa/common/numbers.h"

namespace emulator {
namespace {

// One lane's data: `words` values of type T, each of which belongs to one register.
template <typename T, int words>
struct Data {
  T values[words];

  // A lane's bytes move together, so that an atomic load or store of several words is not torn.
  static void load(const Access& access, u32* __restrict to) {
    const auto load_lane = [&](int lane, const uint8_t* from) {
      Data data;
      std::memcpy(&data, from, sizeof data);
      for (int word = 0; word < words; ++word) to[word * kLanes + lane] = u32(data.values[word]);
    };
    const auto* pointers = reinterpret_cast<uint8_t* const*>(access.addresses);
    if (access.lanes != kAllLanes) {
      for (const int lane : lanes_of(access.lanes)) load_lane(lane, pointers[lane]);
      return;
    }
    // From lanes that lie side by side, the words go to their registers as vectors.
    alignas(64) Data gathered[kLanes];
    const uint8_t* first = pointers[0];
    if (!access.is_contiguous) {
      for (int lane = 0; lane < kLanes; ++lane) {
        std::memcpy(gathered + lane, pointers[lane], sizeof(Data));
      }
      first = reinterpret_cast<const uint8_t*>(gathered);
    }
    for (int lane = 0; lane < kLanes; ++lane) load_lane(lane, first + lane * sizeof(Data));
  }

  static void store(const Access& access, const u32* __restrict from, int shift) {
    const auto store_lane = [&](int lane, uint8_t* to) {
      Data data;
      for (int word = 0; word < words; ++word)
        data.values[word] = from[word * kLanes + lane] >> shift;
      std::memcpy(to, &data, sizeof data);
    };
    const auto* pointers = reinterpret_cast<uint8_t* const*>(access.addresses);
    if (access.is_contiguous) {
      uint8_t* first = pointers[0];
      for (int lane = 0; lane < kLanes; ++lane) store_lane(lane, first + lane * sizeof(Data));
    } else {
      for (const int lane : lanes_of(access.lanes)) store_lane(lane, pointers[lane]);
    }
  }
};

struct Width {
  Text name;
  u32 bytes;
  bool is_signed;
  void (*load)(const Access&, u32*);
  void (*store)(const Access&, const u32*, int);
};

template <typename T, int words = 1>
constexpr Width width(Text name) {
  return {name, sizeof(Data<T, words>), std::is_signed_v<T>, Data<T, words>::load,
          Data<T, words>::store};
}

constexpr Width kWidths[] = {
    width<u8>("byte"),        width<u8>("ubyte"),       width<i8>("sbyte"),
    width<u16>("short"),      width<u16>("ushort"),     width<i16>("sshort"),
    width<u32>("dword"),      width<u32, 2>("dwordx2"), width<u32, 3>("dwordx3"),
    width<u32, 4>("dwordx4"), width<u8>("b8"),          width<u8>("u8"),
    width<i8>("i8"),          width<u16>("b16"),        width<u16>("u16"),
    width<i16>("i16"),        width<u32>("b32"),        width<u32, 2>("b64"),
    width<u32, 3>("b96"),     width<u32, 4>("b128"),
};

constexpr Width kWord = width<u32>({});

struct Verb {
  Text name;
  bool is_load;
  // ds_read2 and ds_write2 make two accesses, whose offsets count this many elements each.
  int stride = 0;
};

constexpr Verb kVerbs[] = {
    {"load", true},     {"store", false},     {"read", true},          {"write", false},
    {"read2", true, 1}, {"write2", false, 1}, {"read2st64", true, 64}, {"write2st64", false, 64},
};

struct Transfer : Instruction {
  void execute(Wave& wave) const override {
    if (!wave.exec()) return;
    // A load may replace its own address, so both are worked out first.
    Access accesses[2];
    for (int piece = 0; piece < pieces; ++piece) {
      address.locate(wave, offsets[piece], width->bytes, accesses[piece]);
    }
    if (accesses[0].is_cut) [[unlikely]]
      return move_each_word(wave);
    for (int piece = 0; piece < pieces; ++piece) {
      move(wave, accesses[piece], *width, registers[piece]);
    }
  }

  [[gnu::noinline]] void move_each_word(Wave& wave) const {
    Access accesses[4];
    const int words = width->bytes / 4;
    for (int word = 0; word < words; ++word) address.locate(wave, 4 * word, 4, accesses[word]);
    for (int word = 0; word < words; ++word) move(wave, accesses[word], kWord, registers[0] + word);
  }

  [[gnu::always_inline]] void move(Wave& wave, Access& access, const Width& size, int first) const {
    u32* values = wave.vector(first);
    if (!is_load) {
      notify(wave, event::Store{access, first, part.shift});
      return size.store(access, values, part.shift);
    }
    notify(wave, event::Load{access, first, size.is_signed, part});
    size.load(access, values);
    clear_dropped(wave, access, first, access.words());
    if (part.bits < 32) [[unlikely]] {
      for (const int lane : lanes_of(access.lanes)) {
        values[lane] = u32{u16(values[lane])} << part.shift;
      }
    }
    if (address.is_coherent && access.global_lanes()) wave.block->note_polling(wave);
  }

  Address address;
  const Width* width;
  bool is_load;
  int pieces = 1;
  int64_t offsets[2] = {};
  int registers[2] = {};
  // A half for the d16 forms. These GPUs have ECC, with which such a load clears the other half.
  Part part;
};

Owned plain_transfer(bool is_load, int first_register, Text width, const Address& address) {
  auto transfer = std::make_unique<Transfer>();
  transfer->address = address;
  transfer->width = find_row(kWidths, width);
  transfer->is_load = is_load;
  transfer->registers[0] = first_register;
  return transfer;
}

}  // namespace

Owned load_into(int first_register, Text width, const Address& address) {
  return plain_transfer(true, first_register, width, address);
}

Owned store_from(int first_register, Text width, const Address& address) {
  return plain_transfer(false, first_register, width, address);
}

Owned decode_load_or_store(Line& line) {
  Text name = line.mnemonic;
  const std::optional<Encoding> encoding = strip_encoding(name);
  const Part part = strip_suffix(name, "_d16_hi") ? kHighHalf
                    : strip_suffix(name, "_d16")  ? kLowHalf
                                                  : Part{};
  const size_t split = name.find('_');
  const Verb* verb = find_row(kVerbs, name.substr(0, split));
  const Width* width = find_row(kWidths, name.substr(split + 1));
  if (!encoding || !verb || !width) return nullptr;

  auto transfer = std::make_unique<Transfer>();
  transfer->width = width;
  transfer->is_load = verb->is_load;
  transfer->pieces = verb->stride ? 2 : 1;
  transfer->part = part;
  const auto [address, result, data, more_data] =
      take_memory_operands(line, *encoding, verb->is_load, verb->is_load ? 0 : transfer->pieces);
  transfer->address = address;
  transfer->registers[0] = verb->is_load ? result.index : data.index;
  transfer->registers[1] = verb->is_load ? result.index + width->bytes / 4 : more_data.index;
  if (verb->stride) {
    transfer->offsets[0] = line.take_number("offset0") * verb->stride * width->bytes;
    transfer->offsets[1] = line.take_number("offset1") * verb->stride * width->bytes;
  }
  return transfer;
}

}  // namespace emulator
