// Where taint starts, and how it passes through shared and private memory.
#include "checks/taint/taint.h"

#include "checks/taint/detours.h"
#include "checks/taint/global_flow.h"
#include "engine/block.h"

namespace emulator {
namespace taint {
namespace {

size_t private_offset(const Wave& wave, const Access& access, int lane, int word) {
  return size_t{wave.private_bytes} * lane + access.offsets[lane] + 4 * word;
}

void read_shared(Wave& wave, Taint& all, const Access& access, int word, VectorTaint& loaded) {
  const u32 bytes = std::min(access.bytes, 4u);
  Origin unwritten = 0;
  for (const int lane : lanes_of(all.shared.is_clean() ? 0 : access.shared_lanes)) {
    const u32 offset = access.offsets[lane] + 4 * word, bits = all.shared.bits(offset, bytes);
    if (!bits) [[likely]]
      continue;
    const Origin stored = all.shared.origin(offset, bits);
    if (!stored && !unwritten) unwritten = all.reads.of_shared(wave);
    loaded.add(lane, bits, stored ? stored : unwritten);
  }
}

void read_private(const Wave& wave, const LocalTaint& memory, const Access& access, int word,
                  VectorTaint& loaded) {
  for (const int lane : lanes_of(memory.is_clean() ? 0 : access.private_lanes)) {
    const size_t offset = private_offset(wave, access, lane, word);
    const u32 bits = memory.bits(offset, std::min(access.bytes, 4u));
    if (bits) loaded.add(lane, bits, memory.origin(offset, bits));
  }
}

void extend_signs(VectorTaint& loaded, u32 bytes) {
  const int spare = 32 - 8 * bytes;
  for (const int lane : lanes_of(loaded.lanes)) {
    loaded.bits[lane] = i32(loaded.bits[lane] << spare) >> spare;
  }
}

void move_to_half(VectorTaint& loaded, Part half) {
  for (const int lane : lanes_of(loaded.lanes)) {
    loaded.bits[lane] = u32{u16(loaded.bits[lane])} << half.shift;
  }
}

void assign(WaveTaint& taint, int index, Mask lanes, const VectorTaint& loaded, bool restores) {
  VectorTaint& out = taint.vectors[index];
  out.lanes &= ~lanes;
  for (const int lane : lanes_of(loaded.lanes & lanes)) {
    out.add(lane, loaded.bits[lane], loaded.origins[lane]);
  }
  taint.note_assignment(index, restores);
}

// What an undecided lane stores might not have been stored at all.
void write_shared(Wave& wave, Taint& all, int lane, u32 offset, u32 bytes, u32 bits,
                  Origin origin) {
  if (const WaveTaint* taint = all.of(wave); taint && has_lane(taint->undecided(), lane)) {
    bits = ~0u;
    origin = std::max(origin, taint->origin_of_branch(lane));
  }
  const bool is_kept = wave.block->has_checked_shared_memory() || !(origin & kDeferred);
  all.shared.write(offset, bytes, is_kept ? bits : 0, origin);
}

void write_local(Wave& wave, Taint& all, WaveTaint& taint, const event::Store& store) {
  const Access& access = store.access;
  const u32 bytes = std::min(access.bytes, 4u);
  for (int word = 0; word < access.words(); ++word) {
    const VectorTaint& data = taint.vectors[store.data + word];
    for (const int lane : lanes_of(access.shared_lanes)) {
      write_shared(wave, all, lane, access.offsets[lane] + 4 * word, bytes,
                   stored_bits(data, store, lane), data.origin_at(lane));
    }
    for (const int lane : lanes_of(access.private_lanes)) {
      taint.private_memory.write(private_offset(wave, access, lane, word), bytes,
                                 stored_bits(data, store, lane), data.origin_at(lane));
    }
  }
}

}  // namespace

bool is_checked(const Block& block, Origin origin) {
  return origin & kDeferred || !block.dispatch().launch.kernel.is_from_library;
}

void WaveTaint::start(const Wave& wave, Reads& block_reads) {
  reads = &block_reads;
  is_strict = wave.block->is_copy();
  each_vector(wave, [&](int index) { vectors[index].lanes = assigned[index] = 0; });
  for (int index = kStaging; index < kVectorRegisters; ++index)
    vectors[index].lanes = assigned[index] = 0;
  std::ranges::fill(scalar_bits, 0);
  private_memory.reset(wave.private_memory.size(), true);
  lane_numbers = -1;
  branching = undecided_branches = 0;
  join.instruction = nullptr;
}

}  // namespace taint

using taint::VectorTaint, taint::WaveTaint;

Taint::Taint() = default;
Taint::~Taint() = default;

void Taint::on(Block& block, const event::BlockStart&) {
  active_.fill(nullptr);
  spill_lanes_.fill(0);
  reads = {};
  shared.reset(block.shared_bytes(), !block.has_checked_shared_memory() || !block.shared_bytes());
}

WaveTaint& Taint::start(Wave& wave) {
  // Not value-initialised, which would touch all of its memory.
  if (!storage_[wave.index]) storage_[wave.index].reset(new WaveTaint);
  WaveTaint& taint = *(active_[wave.index] = storage_[wave.index].get());
  taint.start(wave, reads);
  wave.is_traced = true;
  return taint;
}

taint::Detours& Taint::detours() {
  if (!detours_) detours_.reset(new taint::Detours);
  return *detours_;
}

void Taint::on(Wave& wave, const event::Load& load) {
  const Access& access = load.access;
  VectorTaint loaded[4];
  const bool is_unwritten = taint::read_global(wave, reads, access, loaded);
  const bool may_be_tainted = is_unwritten || (access.shared_lanes && !shared.is_clean());
  if (!may_be_tainted && !of(wave) && deferred.of_this_load.empty()) return;
  for (const auto [word, lanes, bits, index] : std::exchange(deferred.of_this_load, {})) {
    for (const int lane : lanes_of(lanes)) {
      loaded[word].add(lane, bits & ~0u >> 8 * (4 - std::min(access.bytes, 4u)),
                       reads.of_deferred(index));
    }
  }
  for (int word = 0; word < access.words(); ++word) {
    taint::read_shared(wave, *this, access, word, loaded[word]);
    if (!loaded[word].lanes && !of(wave)) continue;
    WaveTaint& own = followed(wave);
    taint::read_private(wave, own.private_memory, access, word, loaded[word]);
    if (load.extends_sign) taint::extend_signs(loaded[word], access.bytes);
    if (load.part.bits < 32) taint::move_to_half(loaded[word], load.part);
    taint::assign(own, load.out + word, access.active_lanes(), loaded[word], access.private_lanes);
  }
}

void Taint::on(Wave& wave, const event::ScalarLoad& load) {
  if (load.is_of_arguments && !of(wave) && deferred.of_this_load.empty()) return;
  // Each word is a lane of this.
  VectorTaint loaded;
  taint::read_global(wave, reads, load, loaded);
  for (const auto [word, lanes, bits, index] : deferred.of_this_load) {
    loaded.add(word, bits, reads.of_deferred(index));
  }
  deferred.of_this_load.clear();
  for (int word = 0; word < load.out.count && (loaded.lanes || of(wave)); ++word) {
    followed(wave).set(scalar_operand(load.out.index + word), loaded.bits_at(word),
                       loaded.origin_at(word));
  }
}

void Taint::on(Wave& wave, const event::Store& store) {
  const Access& access = store.access;
  if (wave.block->is_copy()) {
    if (of(wave)) of(wave)->require_clean(wave, store.data, access.words(), access.lanes, "");
    return;
  }
  if (access.global_lanes()) taint::write_global(wave, of(wave), store);
  if (of(wave)) return taint::write_local(wave, *this, *of(wave), store);
  for (int word = 0; access.shared_lanes && !shared.is_clean() && word < access.words(); ++word) {
    for (const int lane : lanes_of(access.shared_lanes)) {
      shared.write(access.offsets[lane] + 4 * word, std::min(access.bytes, 4u), 0, 0);
    }
  }
}

void Taint::on(Wave& wave, const event::Atomic& atomic) {
  const Access& access = atomic.access;
  VectorTaint returned[2];
  if (!wave.block->is_copy()) {
    if (access.global_lanes()) taint::update_global(wave, reads, of(wave), atomic, returned);
    update_shared(wave, atomic, returned);
  } else if (of(wave)) {
    of(wave)->require_clean(wave, atomic.data, access.words(), access.lanes, "");
    of(wave)->require_clean(wave, atomic.expected, access.words(), access.lanes, "");
  }
  for (const auto [word, lanes, bits, index] : deferred.of_this_load) {
    for (const int lane : lanes_of(lanes)) returned[word].add(lane, bits, reads.of_deferred(index));
  }
  deferred.of_this_load.clear();
  for (int word = 0; word < atomic.out.count; ++word) {
    if (!returned[word].lanes && !of(wave)) continue;
    taint::assign(followed(wave), atomic.out.index + word, access.active_lanes(), returned[word],
                  false);
  }
}

// Only this block sees the result, so it is followed as any other.
void Taint::update_shared(Wave& wave, const event::Atomic& atomic, VectorTaint* returned) {
  const Access& access = atomic.access;
  const bool is_exchange = atomic.kind == event::Atomic::exchange;
  const bool is_arithmetic = atomic.kind == event::Atomic::arithmetic;
  for (int word = 0; word < access.words() && (of(wave) || !shared.is_clean()); ++word) {
    VectorTaint old;
    taint::read_shared(wave, *this, access, word, old);
    if (!old.lanes && !of(wave)) continue;
    const VectorTaint& data = followed(wave).vectors[atomic.data + word];
    for (const int lane : lanes_of(access.shared_lanes)) {
      const u32 offset = access.offsets[lane] + 4 * word;
      VectorTaint& result = returned[word];
      // An earlier lane may have changed the word, and a part of one is a neighbour of what counts.
      const u32 bits = shared.bits(offset, 4);
      const taint::Origin stored = bits ? shared.origin(offset, bits) : 0;
      const taint::Origin origin = stored ? stored : old.origin_at(lane);
      result.add(lane, bits, origin | (is_exchange || is_arithmetic ? 0 : taint::kSwapped));
      const bool keeps_old = bits == ~0u && !is_exchange && !taint::sets_bits(atomic);
      const taint::Origin updated = std::max(keeps_old ? origin : 0, data.origin_at(lane));
      taint::write_shared(wave, *this, lane, offset, 4, keeps_old ? bits : data.bits_at(lane),
                          updated | (is_arithmetic ? taint::kComputed : 0));
    }
  }
}

void Taint::on(Wave& wave, const event::LaneGather& gather) {
  const Mask exec = wave.exec();
  Mask lacking = 0;
  for (const int lane : lanes_of(exec == kAllLanes || wave.block->is_copy() ? 0 : exec)) {
    const u32 source = gather.sources[lane];
    lacking |= Mask{source != kNoLane && !has_lane(exec, source)} << lane;
  }
  if (of(wave)) of(wave)->on(wave, gather);
  if (!lacking || !taint::is_checked(*wave.block, taint::kZeroFromLane)) return;
  const taint::Origin origin = reads.of_lane(wave, 0, taint::kZeroFromLane);
  for (const int lane : lanes_of(lacking)) {
    followed(wave).vectors[gather.out].add(lane, ~0u,
                                           origin | gather.sources[lane] << taint::kLaneShift);
  }
}

// An inactive lane gives whatever its register holds, which may well be the value that was meant.
// The compiler reads such lanes too, but only those in which it has spilled something.
void Taint::on(Wave& wave, const event::LaneRead& read) {
  if (of(wave)) of(wave)->on(wave, read);
  if (!wave.exec() || has_lane(wave.exec() | spill_lanes_[wave.index], read.lane)) return;
  if (wave.block->is_copy() || !taint::is_checked(*wave.block, taint::kDoubtful)) return;
  followed(wave).set(read.out, ~0u, reads.of_lane(wave, read.lane, taint::kDoubtful));
}

void Taint::on(Wave& wave, const event::LaneWrite& write) {
  spill_lanes_[wave.index] |= Mask{1} << write.lane;
  if (of(wave)) of(wave)->on(wave, write);
}

}  // namespace emulator
