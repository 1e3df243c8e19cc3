#include "checks/shared_races.h"

#include <algorithm>

#include "engine/block.h"

namespace emulator {
namespace {

uint64_t wave_bits(int wave) { return uint64_t{0x0001000100010001} << wave; }

// The part of one lane's access that lies in one register and in one word of shared memory.
struct Piece {
  int lane;
  // Which of the access's registers, and the first byte in it.
  int word;
  uint32_t skipped;
  uint32_t offset;
  uint32_t bytes;

  // Its bytes, in the form of `Waves`.
  uint64_t bits() const { return ~uint64_t{0} >> (64 - 16 * bytes) << 16 * (offset % 4); }
};

template <typename Visit>
[[gnu::flatten]] void each_piece(const Access& access, Visit visit) {
  const uint32_t bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < access.words(); ++word) {
    for (const int lane : lanes_of(access.shared_lanes)) {
      const uint32_t offset = access.offsets[lane] + 4 * word,
                     here = std::min(bytes, 4 - offset % 4);
      visit(Piece{lane, word, 0, offset, here});
      if (here < bytes) [[unlikely]]
        visit(Piece{lane, word, here, offset + here, bytes - here});
    }
  }
}

void record(auto& accesses, const Wave& wave, uint64_t bits) {
  if (!accesses.waves) accesses.first = wave.current->address;
  accesses.waves |= wave_bits(wave.index) & bits;
}

[[gnu::cold, gnu::noinline]] Stop race(const Wave& wave, Piece piece, const char* verb,
                                       uint64_t others, const char* other_access,
                                       uint32_t other_address) {
  const std::string own = "wave " + std::to_string(wave.index);
  const std::string other = "wave " + std::to_string(std::countr_zero(others) % 16);
  Stop stop =
      stop_at(wave, piece.lane, Outcome::faulted, kSharedRace,
              own + " " + verb + " byte " + std::to_string(piece.offset) +
                  " of shared memory, with no barrier after " + other + "'s " + other_access);
  stop.fault.places[0].role = own + "'s access";
  stop.fault.places.push_back({other + "'s " + other_access, {other_address}});
  stop.role = Stop::cause;
  return stop;
}

void require_none(const auto& accesses, const char* other_access, uint64_t unordered,
                  const Wave& wave, Piece piece, const char* verb) {
  if (const uint64_t others = accesses.waves & piece.bits() & unordered) [[unlikely]] {
    throw race(wave, piece, verb, others, other_access, accesses.first);
  }
}

}  // namespace

void SharedRaces::on(Block& block, const event::BlockStart&) {
  is_on_ = block.has_checked_shared_memory() && block.shared_bytes();
  if (!is_on_) return;
  words_.resize(std::max<size_t>(words_.size(), (block.shared_bytes() + 3) / 4));
  on(block, event::Barrier{});
}

void SharedRaces::on(Block&, const event::Barrier&) {
  ++epoch_;
  for (size_t wave = 0; wave < unordered_.size(); ++wave) unordered_[wave] = ~wave_bits(wave);
}

// A word's accesses are cleared when it is next used, which makes a barrier cost nothing.
inline SharedRaces::Word& SharedRaces::word_at(uint32_t offset) {
  Word& word = words_[offset / 4];
  if (word.epoch != epoch_) {
    word.reads.waves = word.writes.waves = word.updates.waves = word.swaps.waves = 0;
    word.epoch = epoch_;
  }
  return word;
}

void SharedRaces::check(Wave& wave, const event::Load& load) {
  const Waves own = wave_bits(wave.index), unordered = unordered_[wave.index];
  each_piece(load.access, [&](const Piece piece) {
    Word& word = word_at(piece.offset);
    const Waves writes = word.writes.waves & piece.bits();
    // If this wave is among the writers, they all wrote one value, or a race was found already.
    const Waves writers = writes & own ? 0 : writes & unordered;
    // A compare-and-swap does not race with a plain read, since its loop starts with one.
    const Waves updaters = word.updates.waves & piece.bits() & unordered;
    if (!(writers | updaters)) [[likely]]
      return record(word.reads, wave, piece.bits());
    wave.block->observer<Taint>().deferred.add(
        wave, piece.word, Mask{1} << piece.lane, [=, &wave, &word] {
          if (writers) return race(wave, piece, "reads", writers, "write", word.writes.first);
          return race(wave, piece, "reads", updaters, "atomic update", word.updates.first);
        });
  });
}

void SharedRaces::check(Wave& wave, const event::Store& store) {
  const Waves unordered = unordered_[wave.index];
  const uint8_t* shared = wave.block->shared();
  const Taint& taint = wave.block->observer<Taint>();
  each_piece(store.access, [&](const Piece piece) {
    Word& word = word_at(piece.offset);
    const uint32_t value =
        wave.vector(store.data + piece.word)[piece.lane] >> (store.shift + 8 * piece.skipped);
    uint32_t old;
    std::memcpy(&old, shared + piece.offset, sizeof old);
    const bool was_written = word.writes.waves & piece.bits();
    const bool is_same = (old ^ value) << 8 * (4 - piece.bytes) == 0 &&
                         (was_written || taint.is_initialised(piece.offset, piece.bytes));
    if (!is_same) {
      require_none(word.writes, "write", unordered, wave, piece, "writes");
      require_none(word.reads, "read", unordered, wave, piece, "writes");
      require_none(word.updates, "atomic update", unordered, wave, piece, "writes");
      require_none(word.swaps, "atomic update", unordered, wave, piece, "writes");
    }
    // Writing what was there since the barrier can only race with a change, just as a read can.
    record(is_same && !was_written ? word.reads : word.writes, wave, piece.bits());
  });
}

void SharedRaces::check(Wave& wave, const event::Atomic& atomic) {
  const bool swaps = atomic.kind != event::Atomic::arithmetic;
  Waves& unordered = unordered_[wave.index];
  each_piece(atomic.access, [&](const Piece piece) {
    Word& word = word_at(piece.offset);
    if (swaps) {
      // The word may be a lock, which orders whatever the waves that take it do.
      unordered &= ~word.swaps.waves;
      for (const int other : lanes_of(word.swaps.waves & 0xffff))
        unordered_[other] &= ~wave_bits(wave.index);
    } else {
      require_none(word.reads, "read", unordered, wave, piece, "updates");
    }
    require_none(word.writes, "write", unordered, wave, piece, "updates");
    record(swaps ? word.swaps : word.updates, wave, piece.bits());
  });
}

}  // namespace emulator
