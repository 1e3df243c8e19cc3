// How taint passes through memory.
#include "checks/taint.h"

#include <algorithm>

#include "engine/block.h"

namespace emulator {
namespace {

constexpr uint32_t kEachByte = 0x01010101;

Origin& private_origin(const Wave& wave, WaveTaint& taint, const Access& access, int lane,
                       int word) {
  return taint.private_words[(wave.private_bytes * lane + access.offsets[lane]) / 4 + word];
}

void require_clean_data(Wave& wave, WaveTaint& taint, const Access& access, int data) {
  const Mask lanes = taint.is_strict ? access.lanes : access.global_lanes();
  taint.require_clean(wave, data, access.words(), lanes, "a store to global memory");
}

}  // namespace

void stop_for_taint(const Wave& wave, int lane, Origin origin, const char* use) {
  if (origin & kDeferred) throw wave.block->observer<Taint>().deferred.stop_for(origin);
  const std::string message = "a value read from shared memory that nobody wrote reaches ";
  Stop stop = stop_at(wave, lane, Outcome::faulted, kUninitialised, message + use);
  stop.fault.places = {{"the read", {origin}}, {"its use", wave.stack()}};
  // A read that comes too early for lack of a barrier looks uninitialised at first.
  stop.role = Stop::symptom;
  throw stop;
}

void Taint::on(Block& block, const event::BlockStart&) {
  active_.fill(nullptr);
  deferred = {};
  // Spare bytes let four be read at any offset.
  shared_bytes_.assign(block.has_checked_shared_memory() ? block.shared_bytes() + 3 : 0,
                       kUnwritten);
  shared_origins_.resize(shared_bytes_.size() / 4);
}

WaveTaint& Taint::start(Wave& wave) {
  if (!storage_[wave.index]) storage_[wave.index] = std::make_unique<WaveTaint>();
  WaveTaint& taint = *(active_[wave.index] = storage_[wave.index].get());
  for (const int first : {0, kFirstAccumulator}) {
    std::fill_n(taint.vector(first), wave.register_count * kLanes, 0);
  }
  std::ranges::fill(taint.scalar_bits, 0);
  taint.private_words.assign(wave.private_memory.size() / 4, 0);
  taint.is_strict = wave.block->is_copy();
  wave.is_traced = true;
  return taint;
}

bool Taint::is_initialised(uint32_t offset, uint32_t bytes) const {
  return std::count(&shared_bytes_[offset], &shared_bytes_[offset] + bytes, kClean) == bytes;
}

// A value counts as tainted only if none of its bytes is clean: structs have padding.
inline Origin Taint::read_shared(const Wave& wave, uint32_t offset, uint32_t bytes) const {
  uint32_t states;
  std::memcpy(&states, &shared_bytes_[offset], sizeof states);
  states &= ~0u >> 8 * (4 - bytes);
  if (states & kClean * kEachByte) [[likely]]
    return 0;
  return states ? shared_origins_[(offset + std::countr_zero(states) / 8) / 4]
                : wave.current->address;
}

inline void Taint::write_shared(uint32_t offset, uint32_t bytes, Origin origin) {
  const uint32_t states = (origin ? kTainted : kClean) * kEachByte;
  bytes == 4 ? std::memcpy(&shared_bytes_[offset], &states, 4)
             : std::memcpy(&shared_bytes_[offset], &states, bytes);
  if (origin) shared_origins_[offset / 4] = shared_origins_[(offset + bytes - 1) / 4] = origin;
}

void Taint::follow(Wave& wave, const event::Load& load) {
  const Access& access = load.access;
  const uint32_t bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < access.words(); ++word) {
    Lanes origins;
    broadcast(0, origins);
    Origin any = 0;
    for (const int lane : lanes_of(shared_bytes_.empty() ? 0 : access.shared_lanes)) {
      any |= origins[lane] = read_shared(wave, access.offsets[lane] + 4 * word, bytes);
    }
    for (const int lane : lanes_of(deferred.take_lanes(word))) {
      any |= origins[lane] = wave.current->address | kDeferred;
    }
    if (!any && !of(wave)) continue;
    WaveTaint& taint = of(wave) ? *of(wave) : start(wave);
    for (const int lane : lanes_of(access.private_lanes)) {
      origins[lane] = private_origin(wave, taint, access, lane, word);
    }
    copy_lanes(access.lanes, origins, taint.vector(load.out + word));
  }
}

void Taint::follow(Wave& wave, const event::Store& store) {
  const Access& access = store.access;
  WaveTaint* const taint = of(wave);
  if (taint) require_clean_data(wave, *taint, access, store.data);
  const uint32_t bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < access.words(); ++word) {
    const Origin* origins = taint ? taint->vector(store.data + word) : nullptr;
    for (const int lane : lanes_of(shared_bytes_.empty() ? 0 : access.shared_lanes)) {
      write_shared(access.offsets[lane] + 4 * word, bytes, taint ? origins[lane] : 0);
    }
    // Taint is kept for whole words, so a smaller store, whose neighbours may be clean, clears it.
    for (const int lane : lanes_of(taint ? access.private_lanes : 0)) {
      private_origin(wave, *taint, access, lane, word) = bytes == 4 ? origins[lane] : 0;
    }
  }
}

void Taint::on(Wave& wave, const event::Atomic& atomic) {
  const Access& access = atomic.access;
  const Mask checked = shared_bytes_.empty() ? 0 : access.shared_lanes;
  if (WaveTaint* taint = of(wave)) {
    require_clean_data(wave, *taint, access, atomic.data);
    if (taint->is_strict) require_clean_data(wave, *taint, access, atomic.expected);
  }
  for (const int lane : lanes_of(of(wave) ? access.lanes : checked)) {
    Origin returned = 0;
    for (int word = 0; has_lane(checked, lane) && word < access.words(); ++word) {
      const uint32_t offset = access.offsets[lane] + 4 * word;
      const Origin old = read_shared(wave, offset, 4);
      const Origin data = of(wave) ? of(wave)->vector(atomic.data + word)[lane] : 0;
      write_shared(offset, 4, data || atomic.kind == event::Atomic::exchange ? data : old);
      returned = std::max(returned, old);
    }
    for (int word = 0; word < atomic.out.count && (returned || of(wave)); ++word) {
      (of(wave) ? *of(wave) : start(wave)).vector(atomic.out.index + word)[lane] = returned;
    }
  }
}

}  // namespace emulator
