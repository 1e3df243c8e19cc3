#include "checks/races/verdicts.h"

namespace emulator::races {
namespace {

bool is_atomic_for(const Use& use, const Use& other) {
  return use.scope == Scope::device || (use.scope == Scope::block && use.block == other.block);
}

Verdict verdict_on_read(const Use& read, const Use& change, Order order, bool is_read_later) {
  const bool may_be_atomic = is_atomic_for(change, read) || change.scope == Scope::unknown;
  if (is_atomic_for(read, change) && may_be_atomic) {
    const bool may_be_stale = is_read_later && change.kind == Kind::write;
    return may_be_stale && order == Order::unordered ? Verdict::lost_update : Verdict::sound;
  }
  // A stale line must be in the reader's cache to do harm, and many kernels never put it there.
  if (order == Order::lacks_acquire || read.is_idle_atomic) return Verdict::doubtful;
  const bool is_meant = read.scope >= Scope::wave || change.scope >= Scope::wave;
  return is_meant ? Verdict::peek : Verdict::wrong_if_used;
}

Verdict verdict_on_writes(const Use& earlier, const Use& later, Order order) {
  const bool are_atomic = is_atomic_for(earlier, later) && is_atomic_for(later, earlier);
  const bool may_be_a_flag = earlier.scope == Scope::unknown && order == Order::lacks_release;
  return are_atomic || may_be_a_flag ? Verdict::sound : Verdict::doubtful;
}

Verdict verdict_on_update(const Use& update, const Use& write) {
  const bool may_take_a_flag =
      write.scope == Scope::unknown && update.returns && !update.is_in_loop;
  return is_atomic_for(write, update) || may_take_a_flag ? Verdict::sound : Verdict::wrong;
}

}  // namespace

Order order_of(const Ordering& ordering, const Use& earlier, const Use& later) {
  if (!ordering.has_seen(later.wave, earlier)) return Order::unordered;
  if (earlier.block == later.block || earlier.kind == Kind::read) return Order::ordered;
  if (earlier.scope != Scope::device && !ordering.knows_released(later.wave, earlier)) {
    return Order::lacks_release;
  }
  const bool reads_cache = later.kind == Kind::read && later.scope != Scope::device;
  const bool may_be_stale = reads_cache && !ordering.has_acquired(earlier);
  return may_be_stale ? Order::lacks_acquire : Order::ordered;
}

// A write that happens to leave the value as it was still races with a read, unless the reader
// wrote that value too. Other data would show the race.
Bytes disputed_bytes(const Use& earlier, const Use& later, Bytes changed_by_later) {
  const Bytes both = earlier.bytes & later.bytes;
  if (earlier.kind != Kind::write && later.kind != Kind::write) {
    return earlier.kind == later.kind ? 0 : both;
  }
  if (earlier.kind == Kind::update || later.kind == Kind::update) return both;
  const Use& other = earlier.kind == Kind::write ? later : earlier;
  if (other.kind == Kind::read && earlier.block == later.block && !other.follows_own_write) {
    return both;
  }
  return both & ~(earlier.current & later.current & ~changed_by_later);
}

Verdict verdict_on(const Use& earlier, const Use& later, Order order) {
  if (order == Order::ordered) return Verdict::sound;
  if (later.kind == Kind::read) return verdict_on_read(later, earlier, order, true);
  if (earlier.kind == Kind::read) return verdict_on_read(earlier, later, order, false);
  if (later.kind == Kind::update) return verdict_on_update(later, earlier);
  if (earlier.kind == Kind::update) return verdict_on_update(earlier, later);
  return verdict_on_writes(earlier, later, order);
}

}  // namespace emulator::races
