// Atomic updates of global and shared memory.

#include <atomic>

#include "isa/cdna/address.h"
#include "isa/cdna/decode.h"
#include "isa/common/floats.h"

namespace emulator {
namespace {

using Kind = event::Atomic::Kind;

struct Update {
  // After global_atomic_, flat_atomic_ or buffer_atomic_, and after ds_ less any _rtn.
  Text name;
  Text shared_name;
  u32 bytes;
  u64 (*apply)(u64 old, u64 data, u64 expected);
  Kind kind = Kind::arithmetic;
  uint32_t needs = 0;
};

u64 replace(u64, u64 data, u64) { return data; }
u64 swap_if_equal(u64 old, u64 data, u64 expected) { return old == expected ? data : old; }
u64 add(u64 old, u64 data, u64) { return old + data; }
u64 subtract(u64 old, u64 data, u64) { return old - data; }
u64 bits_and(u64 old, u64 data, u64) { return old & data; }
u64 bits_or(u64 old, u64 data, u64) { return old | data; }
u64 bits_xor(u64 old, u64 data, u64) { return old ^ data; }
u64 count_up(u64 old, u64 last, u64) { return old >= last ? 0 : old + 1; }
u64 count_down(u64 old, u64 last, u64) { return old == 0 || old > last ? last : old - 1; }

template <typename T, T (*pick)(T, T)>
u64 on_integers(u64 old, u64 data, u64) {
  return pick(old, data);
}

template <typename F, F (*combine)(F, F)>
u64 on_floats(u64 old, u64 data, u64) {
  using Bits = decltype(bits_of(F{}));
  return bits_of(combine(float_of(Bits(old)), float_of(Bits(data))));
}

template <typename F>
F sum(F a, F b) {
  return a + b;
}

template <auto widen, u16 (*narrow)(float)>
u64 add_pairs(u64 old, u64 data, u64) {
  return join_halves(narrow(widen(old) + widen(data)),
                     narrow(widen(old >> 16) + widen(data >> 16)));
}

constexpr Update kUpdates[] = {
    {"swap", "wrxchg_b32", 4, replace, Kind::exchange},
    {"swap_x2", "wrxchg_b64", 8, replace, Kind::exchange},
    {"cmpswap", "cmpst_b32", 4, swap_if_equal, Kind::compare_and_swap},
    {"cmpswap_x2", "cmpst_b64", 8, swap_if_equal, Kind::compare_and_swap},
    {"add", "add_u32", 4, add},
    {"add_x2", "add_u64", 8, add},
    {"sub", "sub_u32", 4, subtract},
    {"sub_x2", "sub_u64", 8, subtract},
    {"and", "and_b32", 4, bits_and},
    {"and_x2", "and_b64", 8, bits_and},
    {"or", "or_b32", 4, bits_or},
    {"or_x2", "or_b64", 8, bits_or},
    {"xor", "xor_b32", 4, bits_xor},
    {"xor_x2", "xor_b64", 8, bits_xor},
    {"inc", "inc_u32", 4, count_up},
    {"inc_x2", "inc_u64", 8, count_up},
    {"dec", "dec_u32", 4, count_down},
    {"dec_x2", "dec_u64", 8, count_down},
    {"smin", "min_i32", 4, on_integers<i32, least>},
    {"smin_x2", "min_i64", 8, on_integers<i64, least>},
    {"umin", "min_u32", 4, on_integers<u32, least>},
    {"umin_x2", "min_u64", 8, on_integers<u64, least>},
    {"smax", "max_i32", 4, on_integers<i32, greatest>},
    {"smax_x2", "max_i64", 8, on_integers<i64, greatest>},
    {"umax", "max_u32", 4, on_integers<u32, greatest>},
    {"umax_x2", "max_u64", 8, on_integers<u64, greatest>},
    {"add_f32", "add_f32", 4, on_floats<float, sum>},
    {"add_f64", "add_f64", 8, on_floats<double, sum>},
    {"min_f32", "min_f32", 4, on_floats<float, min_number>},
    {"min_f64", "min_f64", 8, on_floats<double, min_number>},
    {"max_f32", "max_f32", 4, on_floats<float, max_number>},
    {"max_f64", "max_f64", 8, on_floats<double, max_number>},
    {"pk_add_f16", "pk_add_f16", 4, add_pairs<from_half, to_half>},
    {"pk_add_bf16", "pk_add_bf16", 4, add_pairs<from_bfloat, to_bfloat>, Kind::arithmetic, kCdna3},
};

template <typename T>
u64 update_word(const Update& update, uint8_t* place, u64 data, u64 expected, bool is_global) {
  std::atomic_ref<T> word(*reinterpret_cast<T*>(place));
  T old = word.load(std::memory_order_relaxed);
  // Only this core touches the block's shared memory.
  if (!is_global) word.store(update.apply(old, data, expected), std::memory_order_relaxed);
  while (is_global && !word.compare_exchange_weak(old, update.apply(old, data, expected))) {
  }
  return old;
}

struct Atomic : Instruction {
  void execute(Wave& wave) const override {
    if (!wave.exec()) return;
    Access access;
    address.locate(wave, 0, update->bytes, access);
    notify(wave, event::Atomic{access, update->kind, update->apply, data, expected, result,
                               is_float, update->name.starts_with("pk_")});
    const int words = access.words();
    for (const int lane : lanes_of(access.lanes)) {
      const u64 old =
          (words > 1 ? update_word<u64> : update_word<u32>)(*update, access.pointer(lane),
                                                            wave.lane_value(data, words, lane),
                                                            wave.lane_value(expected, words, lane),
                                                            has_lane(access.global_lanes(), lane));
      for (int word = 0; word < result.count; ++word) {
        wave.vector(result.index + word)[lane] = old >> 32 * word;
      }
    }
    clear_dropped(wave, access, result.index, result.count);
    if (result.exists() && access.global_lanes()) wave.block->note_polling(wave);
  }

  const Update* update;
  Address address;
  Operand result;
  // The first registers of the new value, and of the one that a compare-and-swap expects.
  int data;
  int expected;
  bool is_float;
};

const Update* find_shared_update(std::string name) {
  if (const size_t mark = name.find("_rtn"); mark != name.npos) name.erase(mark, 4);
  for (const Update& update : kUpdates) {
    if (update.shared_name == name) return &update;
  }
  return nullptr;
}

}  // namespace

Owned decode_atomic(Line& line) {
  Text name = line.mnemonic;
  const std::optional<Encoding> encoding = strip_encoding(name);
  const bool is_ds = encoding == Encoding::ds, is_buffer = encoding == Encoding::buffer;
  if (!is_ds && !strip_prefix(name, "atomic_")) return nullptr;
  const Update* update = is_ds ? find_shared_update(std::string(name)) : find_row(kUpdates, name);
  if (!encoding || !update) return nullptr;
  line.require(update->needs);
  // These sums came to some encodings later than to others.
  if (update->name == "pk_add_f16" && (is_ds || encoding == Encoding::flat)) line.require(kCdna3);
  if (update->name == "pk_add_bf16" && is_buffer) line.require(kCdna4);
  if (update->name == "add_f32" && encoding == Encoding::flat) line.require(kCdna3);

  const bool compares = update->kind == Kind::compare_and_swap;
  const bool returns =
      is_ds ? name.find("_rtn") != name.npos : line.take_flag("glc") || line.take_flag("sc0");
  const auto [address, result, data, more_data] =
      take_memory_operands(line, *encoding, returns && !is_buffer, is_ds && compares ? 2 : 1);
  auto atomic = std::make_unique<Atomic>();
  atomic->update = update;
  atomic->address = address;
  atomic->address.is_coherent = true;
  atomic->result = result;
  // A buffer's old value replaces the new one in its registers.
  if (returns && is_buffer) {
    atomic->result = data;
    atomic->result.count = update->bytes / 4;
  }
  atomic->is_float = update->name.find("_f") != Text::npos || update->name.starts_with("pk_");
  atomic->data = atomic->expected = data.index;
  // ds instructions give the expected value first. The others give it after the new one.
  if (compares && is_ds) atomic->data = more_data.index;
  if (compares && !is_ds) atomic->expected += update->bytes / 4;
  return atomic;
}

}  // namespace emulator
