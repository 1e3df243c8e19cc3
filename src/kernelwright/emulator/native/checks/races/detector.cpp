#include "checks/races/detector.h"

#include "engine/block.h"

namespace emulator::races {
namespace {

// Of the unordered uses of one kind, a byte keeps the first few and the last. So a table that every
// block reads costs no more than one that a single block does.
constexpr int kMaxUsesOfAKind = kMaxWaves;

bool is_same_stretch(const Moment& first, const Moment& second) {
  return first.block == second.block && first.wave == second.wave &&
         first.interval() == second.interval();
}

// Whatever races with the earlier then races with the later, in the same way.
bool stands_for(const Use& later, const Use& earlier, Order order) {
  const bool is_elsewhere = is_same_stretch(earlier, later) && earlier.site != later.site;
  return order == Order::ordered && earlier.scope == later.scope && !is_elsewhere;
}

// What a read gets from its own wave's writes since the barrier, or else from its block's before.
void find_own_writes(const LineHistory& line, Use& read) {
  Bytes of_wave = 0, of_block = 0;
  for (const Use& earlier : line.uses) {
    if (earlier.kind != Kind::write || earlier.block != read.block) continue;
    const Bytes bytes = earlier.current & earlier.bytes & read.bytes;
    if (is_same_stretch(earlier, read)) of_wave |= bytes;
    if (earlier.interval() < read.interval()) of_block |= bytes;
  }
  read.follows_own_write = of_wave;
  read.current = of_wave ? of_wave : of_block;
}

// Whether the bytes hold what the wave's own atomic put there, as a lock that it has taken does.
bool unlocks(const LineHistory& line, const Use& write, bool is_shared) {
  return std::ranges::any_of(line.uses, [&](const Use& earlier) {
    const bool is_own = is_shared ? is_same_stretch(earlier, write)
                                  : earlier.block == write.block && earlier.wave == write.wave;
    return is_own && earlier.kind == Kind::update && earlier.returns &&
           earlier.current & write.bytes;
  });
}

// An atomic may be meant for only a part of its word. Where the data has it change nothing, that
// part shows in what the same instruction changed before.
Bytes changed_by_site(const LineHistory& line, const Use& update) {
  Bytes bytes = 0;
  for (const Use& earlier : line.uses) {
    if (earlier.site == update.site && earlier.kind == Kind::update) bytes |= earlier.bytes;
  }
  return bytes & update.bytes;
}

void erase_signals(LineHistory& line, Bytes bytes) {
  for (Signal& signal : line.signals) signal.bytes &= ~bytes;
  std::erase_if(line.signals, [](const Signal& signal) { return !signal.bytes; });
}

}  // namespace

void Detector::start(const Block& block, Search& search) {
  search_ = &search;
  ordering_.start(block.number(), block.waves().size());
  shared_history_ = {};
  last_changes_ = {};
  grid_barriers_ = {};
}

void Detector::check(Wave& wave, const Operation& operation, Screen& screen) {
  Suspects& suspects = search_->suspects;
  if (search_->follows_suspects() && operation.kind() != Kind::read) return;
  if (!search_->follows_suspects() && !search_->can_afford_access()) return;
  Use use{ordering_.next_access(wave.index), operation.kind()};
  use.site = suspects.site_of(wave);
  use.returns = operation.returns_old_value();
  split(wave, operation, screen);
  if (search_->follows_suspects()) {
    for (const Piece& piece : pieces_) suspects.follow(wave, operation.access, use, piece.line);
    return;
  }
  for (Piece& piece : pieces_) {
    piece.history = &(piece.is_shared ? shared_history_ : search_->global_history).line(piece.line);
  }
  // Shared memory has no cache, so an atomic load of it is a plain one but for its loop.
  if (wave.current->polls && operation.access.shared_lanes) suspects.note_guess(use.site);
  use.kind == Kind::read ? note_read(use) : note_change(operation, use);
  if (use.kind != Kind::read || !suspects.is_guess(use.site)) {
    for (const Piece& piece : pieces_) {
      const Use here = use_of(piece, operation, use);
      compare(wave, operation.access, piece, here);
      if (operation.store) send(piece, operation, here);
    }
  }
  // The value that an access reads cannot order that same access.
  for (const Piece& piece : pieces_) {
    if (use.kind == Kind::read || use.returns) receive(*piece.history, piece.bytes, wave.index);
    if (operation.atomic) send(piece, operation, use);
  }
  const Access& access = operation.access;
  if (operation.store && access.global_lanes()) ordering_.start_store(use);
  const GridSync& sync = wave.block->dispatch().sync;
  if (access.address(first_lane(access.lanes)) == reinterpret_cast<uint64_t>(sync.counters)) {
    leave_grid_barrier(wave);
  }
}

void Detector::split(Wave& wave, const Operation& operation, Screen& screen) {
  const Access& access = operation.access;
  pieces_.clear();
  uint64_t last_address = 0;
  for (const int lane : lanes_of(access.global_lanes() | access.shared_lanes)) {
    const uint64_t address = flat_address(access, lane), offset = address % kLineBytes;
    if (std::exchange(last_address, address) == address && operation.kind() == Kind::read) continue;
    const bool is_shared = has_lane(access.shared_lanes, lane);
    if (!is_shared && !screen.is_watched(address)) continue;
    const auto add = [&](uint64_t line, Bytes bytes, Bytes changed) {
      if (pieces_.empty() || pieces_.back().line != line) pieces_.push_back({line, is_shared});
      pieces_.back().bytes |= bytes;
      pieces_.back().changed |= changed;
    };
    const Bytes bytes = first_bytes(access.bytes), changed = operation.changed_bytes(wave, lane);
    add(address / kLineBytes, bytes << offset, changed << offset);
    const uint64_t rest = kLineBytes - offset;
    if (rest < access.bytes) add(address / kLineBytes + 1, bytes >> rest, changed >> rest);
  }
}

// The wave's reads of these same bytes, since the barrier.
void Detector::each_own_read(const Use& use, auto visit) const {
  for (const Piece& piece : pieces_) {
    for (const Use& earlier : piece.history->uses) {
      const bool is_own_read = earlier.kind == Kind::read && is_same_stretch(earlier, use);
      if (is_own_read && earlier.bytes & piece.bytes) visit(earlier);
    }
  }
}

void Detector::note_read(const Use& read) {
  const Time last_change = last_changes_[read.wave], last_fence = ordering_.last_acquire(read.wave);
  if (last_fence <= last_change) return;
  each_own_read(read, [&](const Use& earlier) {
    if (earlier.time < last_change || earlier.time > last_fence) return;
    for (const Site site : {earlier.site, read.site}) search_->suspects.note_guess(site);
  });
}

void Detector::note_change(const Operation& operation, Use& use) {
  Suspects& suspects = search_->suspects;
  const Time last_change = std::exchange(last_changes_[use.wave], use.time);
  const event::Atomic* const atomic = operation.atomic;
  if (atomic && atomic->kind == event::Atomic::arithmetic) return;
  const bool compares = atomic && atomic->kind == event::Atomic::compare_and_swap;
  each_own_read(use, [&](const Use& read) {
    atomic ? suspects.note_guess(read.site) : suspects.note_store_after(read.site);
    if (compares && read.time > last_change) suspects.loops.insert(use.site);
  });
  use.is_in_loop = compares && suspects.loops.contains(use.site);
}

Use Detector::use_of(const Piece& piece, const Operation& operation, Use use) const {
  const Access& access = operation.access;
  use.current = use.bytes = piece.bytes;
  if (operation.atomic) {
    use.scope = Scope::device;
    use.current = piece.changed;
    const Bytes meant = piece.changed ? piece.changed : changed_by_site(*piece.history, use);
    use.is_idle_atomic = !meant && operation.atomic->kind == event::Atomic::arithmetic;
    if (use.is_idle_atomic) {
      use.kind = Kind::read;
    } else {
      use.bytes = meant;
    }
  } else if (operation.store && unlocks(*piece.history, use, piece.is_shared)) {
    use.scope = Scope::device;
  } else if (piece.is_shared) {
    use.scope = access.is_coherent ? Scope::wave : Scope::plain;
  } else if (access.is_coherent) {
    use.scope = access.is_device_coherent ? Scope::device : Scope::block;
  } else {
    use.scope = operation.store && ordering_.has_one_cache() ? Scope::unknown : Scope::plain;
  }
  if (operation.kind() == Kind::read) find_own_writes(*piece.history, use);
  return use;
}

// Reports the races of this use, and adds it to the history.
void Detector::compare(const Wave& wave, const Access& access, const Piece& piece, const Use& use) {
  if (!use.bytes) return;
  std::vector<Use>& uses = piece.history->uses;
  int kept = 0;
  for (Use& earlier : uses) {
    if (piece.is_shared && earlier.interval() < use.interval()) earlier.bytes = 0;
    if (!(earlier.bytes & use.bytes)) continue;
    const Order order = order_of(ordering_, earlier, use);
    if (const Bytes bytes = disputed_bytes(earlier, use, piece.changed)) {
      const Verdict verdict = verdict_on(earlier, use, order);
      if (verdict != Verdict::sound) {
        search_->suspects.add(wave, access, {earlier, use, order, verdict, piece.line, bytes});
      }
    }
    if (earlier.kind != Kind::read) earlier.current &= ~piece.changed;
    if (earlier.kind != use.kind) continue;
    if (!stands_for(use, earlier, order) && ++kept < kMaxUsesOfAKind) continue;
    // The holder of a lock must stay known, however many others try to take it.
    earlier.bytes &= ~use.bytes | (use.kind == Kind::update ? earlier.current : 0);
  }
  std::erase_if(uses, [](const Use& earlier) { return !earlier.bytes; });
  uses.push_back(use);
}

// Flags, tickets and locks order waves. Histograms and compare-and-swap loops are not meant to, and
// would hide races. The machine code tells them apart only by a fence, or by their shape.
bool Detector::is_signal(const Piece& piece, const Operation& operation, const Use& use) const {
  if (operation.store && use.scope >= Scope::block) return true;
  if (ordering_.has_fenced() && (operation.atomic || !piece.is_shared)) return true;
  const bool swaps = operation.atomic && operation.atomic->kind != event::Atomic::arithmetic;
  const bool has_one_address =
      pieces_.size() == 1 && uint32_t(std::popcount(piece.bytes)) == operation.access.bytes;
  return !use.is_in_loop && (has_one_address || (swaps && piece.is_shared));
}

void Detector::send(const Piece& piece, const Operation& operation, const Use& use) {
  LineHistory& line = *piece.history;
  if (operation.store) erase_signals(line, piece.bytes);
  if (!is_signal(piece, operation, use)) return;
  if (operation.store) return line.signals.push_back({piece.bytes, ordering_.message_of(use)});
  const uint32_t size = operation.access.bytes;
  for (Bytes word = first_bytes(size); word; word <<= size) {
    if (word & piece.changed) update_signal(line, word, use);
  }
}

// An atomic passes on the messages of earlier ones too.
void Detector::update_signal(LineHistory& line, Bytes bytes, const Moment& sender) {
  Message message;
  for (const Signal& signal : line.signals) {
    if (signal.bytes & bytes) ordering_.merge(message, signal.message);
  }
  ordering_.merge(message, ordering_.message_of(sender));
  erase_signals(line, bytes);
  line.signals.push_back({bytes, std::move(message)});
}

void Detector::receive(const LineHistory& line, Bytes bytes, int wave) {
  for (const Signal& signal : line.signals) {
    if (signal.bytes & bytes) ordering_.receive(wave, signal.message);
  }
}

// It acts as an atomic on bytes 0 and 1, where no memory is. They take turns, since one wave may
// come to the next barrier before another has left this one.
void Detector::meet_grid(const Wave& wave) {
  LineHistory& line = search_->global_history.line(0);
  const bool arrives = !wave.awaited_arrivals;
  const Bytes turn = 1 << (grid_barriers_[wave.index] += arrives) % 2;
  if (arrives) update_signal(line, turn, ordering_.next_access(wave.index));
  receive(line, turn, wave.index);
  leave_grid_barrier(wave);
}

// HIP 6.4's device library has its fence only before the barrier, which no caller could fix.
void Detector::leave_grid_barrier(const Wave& wave) { ordering_.fence(wave.index, false); }

}  // namespace emulator::races
