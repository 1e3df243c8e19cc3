#include "engine/shared_memory.h"

#include <algorithm>

#include "engine/block.h"
#include "engine/memory.h"
#include "engine/stop.h"
#include "isa/common/instruction.h"

namespace emulator {
namespace {

constexpr uint32_t kWidestAccess = 16;
constexpr uint64_t kWaveZero = 0x0001000100010001;

uint64_t wave_bits(int wave) { return kWaveZero << wave; }
uint32_t bytes_in_word(uint32_t offset, uint32_t bytes) { return std::min(bytes, 4 - offset % 4); }

uint64_t byte_bits(uint32_t offset, uint32_t bytes) {
  return ~uint64_t{0} >> (64 - 16 * bytes) << 16 * (offset % 4);
}

template <typename Users>
void join(Users& users, const Wave& wave, uint64_t bytes) {
  if (!users.waves) users.first = wave.current->address;
  users.waves |= wave_bits(wave.index) & bytes;
}

[[gnu::cold]] Stop race(const Wave& wave, int lane, uint32_t offset, const char* verb,
                        uint64_t others, const char* other_access, uint32_t other_address) {
  const std::string own = "wave " + std::to_string(wave.index);
  const std::string other = "wave " + std::to_string(std::countr_zero(others) % 16);
  Stop stop =
      stop_at(wave, lane, Outcome::faulted, kSharedRace,
              own + " " + verb + " byte " + std::to_string(offset) +
                  " of shared memory, with no barrier after " + other + "'s " + other_access);
  stop.fault.places[0].role = own + "'s access";
  stop.fault.places.push_back({other + "'s " + other_access, {other_address}});
  return stop;
}

}  // namespace

void SharedMemory::reset(uint32_t bytes, bool is_trusted) {
  size_ = bytes;
  is_trusted_ = is_trusted;
  // A stray read is sent to the bytes after the end.
  bytes_.assign(bytes + kWidestAccess, kFreshByte);
  words_.resize(std::max<size_t>(words_.size(), (bytes + 3) / 4));
  pass_barrier();
  first_phase_ = phase_;
}

void SharedMemory::reset_as_trusted_copy(const SharedMemory& original) {
  size_ = original.size_;
  is_trusted_ = true;
  bytes_ = original.bytes_;
}

void SharedMemory::pass_barrier() {
  ++phase_;
  for (size_t wave = 0; wave < rivals_.size(); ++wave) rivals_[wave] = ~wave_bits(wave);
}

// Records are cleared when they are next used, which makes a barrier cost nothing.
inline SharedMemory::Word& SharedMemory::word_at(uint32_t offset) {
  Word& word = words_[offset / 4];
  if (word.phase != phase_) {
    if (word.phase < first_phase_) word.sound = word.origin = 0;
    word.readers.waves = word.writers.waves = word.updaters.waves = word.swappers.waves = 0;
    word.phase = phase_;
  }
  return word;
}

[[gnu::always_inline]] inline void SharedMemory::check(const Wave& wave, int lane, uint32_t offset,
                                                       const char* verb, const Users& users,
                                                       Waves bytes,
                                                       const char* other_access) const {
  if (const Waves others = users.waves & bytes & rivals_[wave.index]) [[unlikely]] {
    throw race(wave, lane, offset, verb, others, other_access, users.first);
  }
}

inline Origin SharedMemory::note_read_in_word(const Wave& wave, int lane, uint32_t offset,
                                              uint32_t bytes) {
  const Waves touched = byte_bits(offset, bytes);
  Word& word = word_at(offset);
  // If this wave is among the writers, they all wrote one value, or a race was found already.
  const bool has_written = word.writers.waves & touched & wave_bits(wave.index);
  const Waves writers = has_written ? 0 : word.writers.waves & touched & rivals_[wave.index];
  // Swappers are no rivals: a compare-and-swap loop starts with a plain read.
  const Waves updaters = word.updaters.waves & touched & rivals_[wave.index];
  if (writers | updaters) [[unlikely]] {
    return wave.block->doubts().hold(wave, [&] {
      if (writers) return race(wave, lane, offset, "reads", writers, "write", word.writers.first);
      return race(wave, lane, offset, "reads", updaters, "atomic update", word.updaters.first);
    });
  }
  join(word.readers, wave, touched);
  return word.sound & touched ? 0 : word.origin ? word.origin : wave.current->address;
}

Origin SharedMemory::note_read(const Wave& wave, int lane, uint32_t offset, uint32_t bytes) {
  if (is_trusted_) return 0;
  const uint32_t here = bytes_in_word(offset, bytes);
  const Origin first = note_read_in_word(wave, lane, offset, here);
  if (here == bytes || first & kDoubtful) return first;
  const Origin rest = note_read_in_word(wave, lane, offset + here, bytes - here);
  return !rest || rest & kDoubtful ? rest : first;
}

void SharedMemory::note_write(const Wave& wave, int lane, uint32_t offset, uint32_t bytes,
                              uint32_t value, Origin origin) {
  if (is_trusted_) return;
  const uint32_t here = bytes_in_word(offset, bytes);
  const Waves touched = byte_bits(offset, here);
  Word& word = word_at(offset);
  const bool is_set = (word.sound & touched) == touched || word.writers.waves & touched;
  uint32_t old;
  std::memcpy(&old, at(offset), sizeof old);
  const bool is_same = is_set && (old ^ value) << 8 * (4 - here) == 0;
  if (!is_same) {
    check(wave, lane, offset, "writes", word.writers, touched, "write");
    check(wave, lane, offset, "writes", word.readers, touched, "read");
    check(wave, lane, offset, "writes", word.updaters, touched, "atomic update");
    check(wave, lane, offset, "writes", word.swappers, touched, "atomic update");
  }
  // Writing what was there since the barrier can only clash with a change, just as a read can.
  join(is_same && !(word.writers.waves & touched) ? word.readers : word.writers, wave, touched);
  word.sound = origin ? word.sound & ~touched : word.sound | touched;
  if (origin) word.origin = origin;
  if (here < bytes) note_write(wave, lane, offset + here, bytes - here, value >> 8 * here, origin);
}

Origin SharedMemory::note_atomic(const Wave& wave, int lane, uint32_t offset, Atomic kind,
                                 Origin origin) {
  if (is_trusted_) return 0;
  const Waves touched = byte_bits(0, 4);
  Word& word = word_at(offset);
  if (kind == Atomic::plain) {
    check(wave, lane, offset, "updates", word.readers, touched, "read");
  } else {
    // The word may be a lock, which orders whatever the waves that take it do.
    rivals_[wave.index] &= ~word.swappers.waves;
    for (const int other : lanes_of(word.swappers.waves & 0xffff)) {
      rivals_[other] &= ~wave_bits(wave.index);
    }
  }
  check(wave, lane, offset, "updates", word.writers, touched, "write");
  join(kind == Atomic::plain ? word.updaters : word.swappers, wave, touched);
  const Origin old = word.sound ? 0 : word.origin ? word.origin : wave.current->address;
  word.origin = origin || kind == Atomic::exchange ? origin : old;
  word.sound = word.origin ? 0 : touched;
  return old;
}

}  // namespace emulator
