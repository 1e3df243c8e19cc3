#include "checks/races/ordering.h"

#include <algorithm>
#include <utility>

namespace emulator::races {
namespace {

// The accesses of its own block that a wave comes after.
Times times_in_block(const Clock& seen, const Moment& moment) {
  Times times = seen.times(moment.block);
  for (Time& time : times) time = std::max(time, Time{moment.interval()} << 32);
  times[moment.wave] = moment.time;
  return times;
}

}  // namespace

void Ordering::start(uint32_t block, size_t waves) {
  block_ = block;
  now_ = 0;
  has_fenced_ = false;
  acquired_ = {};
  waves_.clear();
  waves_.resize(waves);
}

// The count of accesses stops when it is full, so that it never passes for a barrier.
Moment Ordering::next_access(int wave) {
  now_ += uint32_t(now_) != UINT32_MAX;
  return {now_, block_, uint8_t(wave)};
}

void Ordering::pass_barrier() {
  now_ = (now_ | UINT32_MAX) + 1;
  Knowledge all;
  for (Knowledge& wave : waves_) {
    if (!std::exchange(wave.has_changed_since_barrier, false)) continue;
    all.has_changed_since_barrier = true;
    all.seen.join(wave.seen);
    all.released.join(wave.released);
  }
  if (!all.has_changed_since_barrier) return;
  for (Knowledge& wave : waves_) {
    wave.seen = all.seen;
    wave.released = all.released;
  }
}

// A fence writes back only the cache of its own block.
void Ordering::fence(int wave, bool releases) {
  Knowledge& own = waves_[wave];
  has_fenced_ = own.has_changed_since_barrier = true;
  if (releases) {
    own.released.advance(block_, times_in_block(own.seen, next_access(wave)));
  } else {
    acquired_.join(own.seen);
    own.last_acquire = now_;
  }
}

void Ordering::start_store(const Moment& store) {
  Time& first = waves_[store.wave].first_unfinished_store;
  if (has_one_cache_ && !first) first = store.time;
}

void Ordering::finish_stores(int wave) {
  if (std::exchange(waves_[wave].first_unfinished_store, 0)) has_fenced_ = true;
}

Message Ordering::message_of(const Moment& sender) const {
  const Knowledge& own = waves_[sender.wave];
  const Time unfinished = own.first_unfinished_store;
  return {own.seen, own.released, sender, unfinished ? unfinished - 1 : sender.time};
}

void Ordering::add_to(Clock& seen, Clock& released, const Message& message) const {
  seen.join(message.seen);
  released.join(message.released);
  const Moment& sender = message.sender;
  if (!sender.time) return;
  Times times = times_in_block(message.seen, sender);
  seen.advance(sender.block, times);
  times[sender.wave] = message.finished;
  if (has_one_cache_) released.advance(sender.block, times);
}

void Ordering::merge(Message& message, const Message& other) const {
  add_to(message.seen, message.released, other);
}

void Ordering::receive(int wave, const Message& message) {
  if (message.sender.time && has_seen(wave, message.sender)) return;
  Knowledge& own = waves_[wave];
  own.has_changed_since_barrier = true;
  add_to(own.seen, own.released, message);
}

bool Ordering::has_seen(int wave, const Moment& access) const {
  const bool is_own = access.block == block_;
  if (is_own && (access.wave == wave || access.interval() < now_ >> 32)) return true;
  return access.is_in(waves_[wave].seen);
}

}  // namespace emulator::races
