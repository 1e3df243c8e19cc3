#include "checks/taint/global_flow.h"

#include "engine/block.h"
#include "engine/shadow.h"

namespace emulator::taint {
namespace {

constexpr char kStore[] = "a store to global memory";
constexpr char kOldValue[] = "an atomic update, as its old value";

bool may_be_unwritten(const Allocation& allocation) {
  return allocation.shadow && !allocation.shadow->is_clean();
}

// Calls `visit(allocation, address, bytes, lanes)` for each run of lanes whose bytes follow each
// other in an allocation that is not clean.
template <typename Visit>
[[gnu::always_inline]] inline void each_run(Wave& wave, const Access& access, Visit visit) {
  AllocationCache& allocations = wave.block->allocations();
  Mask rest = access.global_lanes();
  if (!rest) return;
  const Allocation* allocation = &allocations.find(access.address(first_lane(rest)));
  if (access.is_contiguous) {
    if (!may_be_unwritten(*allocation)) return;
    return visit(*allocation, access.addresses[0], kLanes * access.bytes, rest);
  }
  if (!may_be_unwritten(*allocation) && !access.lanes_outside(*allocation)) return;
  while (rest) {
    const Mask before = rest;
    const uint64_t start = access.addresses[first_lane(rest)];
    uint64_t end = start;
    for (; rest && access.addresses[first_lane(rest)] == end; rest &= rest - 1) end += access.bytes;
    if (!allocation->holds(start, 1)) allocation = &allocations.find(start);
    if (may_be_unwritten(*allocation)) visit(*allocation, start, end - start, before & ~rest);
  }
}

void note_written(Wave& wave, const Access& access) {
  each_run(wave, access, [](const Allocation& allocation, uint64_t start, uint64_t bytes, Mask) {
    allocation.shadow->note_written(start, bytes);
    allocation.shadow->settle_after_launch();
  });
}

void read_word(Wave& wave, Reads& reads, const Allocation& allocation, uint64_t address, u32 bytes,
               VectorTaint& to, int lane) {
  const auto [bits, trail] = allocation.shadow->read(address, bytes);
  if (bits) to.add(lane, bits, reads.of_global(wave, allocation, address, trail));
}

// Shifts and logic count as copying in registers, but only a copy keeps the bytes that it had.
bool holds_fresh_bytes(u32 value, u32 bits) {
  for (; bits; value >>= 8, bits >>= 8) {
    const u8 byte = value;
    const bool is_fresh = byte == u8(kFreshPair) || byte == kFreshPair >> 8 || byte == kFreshByte;
    if (u8(bits) == 0xff && !is_fresh) return false;
  }
  return true;
}

// `value` is absent after an atomic update.
void mark_word(Wave& wave, Reads& reads, int lane, uint64_t address, u32 bits,
               std::optional<u32> value, Origin origin) {
  const Allocation allocation = wave.block->allocations().find(address);
  // The host may read that at any time, unseen.
  const bool is_for_host = !allocation.shadow || allocation.is_host_visible();
  if (is_for_host && origin & kComputed) {
    reads.warn_of(wave, lane, origin, "a store to memory that the host reads");
  }
  if (!allocation.shadow || (is_for_host && !value)) return;
  const uint16_t trail = reads.trail_of_store(wave, origin);
  for (int byte = 0; trail && byte < 4; ++byte) {
    const Mark mark{u8(bits >> 8 * byte), u8(value.value_or(0) >> 8 * byte), trail, bool(value)};
    if (mark.bits) allocation.shadow->mark(address + byte, mark);
  }
  allocation.shadow->settle_after_launch();
}

// Unwritten global memory may be padding, and so may the results that come of it. Unwritten shared
// memory is let out only as a copy, such as the padding of a struct or the edge of a tile.
bool may_be_stored(Origin origin) {
  if (rank_of(origin) == kUnwrittenShared) return !(origin & kComputed);
  return rank_of(origin) == kUnwrittenGlobal;
}

void store_lane(Wave& wave, WaveTaint& taint, const event::Store& store, int lane) {
  const Access& access = store.access;
  const VectorTaint* data = taint.vectors + store.data;
  u32 tainted_bits = 0;
  for (int word = 0; word < access.words(); ++word) {
    tainted_bits += std::popcount(stored_bits(data[word], store, lane));
  }
  for (int word = 0; word < access.words(); ++word) {
    const u32 bits = stored_bits(data[word], store, lane);
    if (!bits) continue;
    const u32 value = wave.vector(store.data + word)[lane] >> store.shift;
    const Origin origin =
        data[word].origins[lane] | (holds_fresh_bytes(value, bits) ? 0 : kComputed);
    if (may_be_stored(origin)) {
      // A whole element from shared memory is the kernel's result, so the host must not get it.
      const bool is_result =
          rank_of(origin) == kUnwrittenShared && tainted_bits == 8 * access.bytes;
      mark_word(wave, *taint.reads, lane, access.address(lane) + 4 * word, bits, value,
                is_result ? origin | kComputed : origin);
    } else {
      taint.reads->report(wave, lane, origin, kStore);
    }
  }
}

void require_decided(Wave& wave, WaveTaint& taint, const char* use) {
  if (const Mask lanes = taint.undecided()) {
    taint.reads->report(wave, first_lane(lanes), taint.origin_of_branch(first_lane(lanes)), use);
  }
}

// A sub-word update is a loop that swaps the whole word, and the rest of that may be padding.
// Returns the origin of a result of padding that the word gets, or 0.
Origin swap_lane(Wave& wave, Reads& reads, const VectorTaint& expected, const VectorTaint& data,
                 int lane, VectorTaint& returned) {
  const Origin origin = data.origin_at(lane), old = expected.origin_at(lane);
  returned.add(lane, expected.bits_at(lane), old | kSwapped);
  if (!origin) return 0;
  const bool uses_unwritten_word = origin & kComputed && old && !(old & kComputed);
  if (may_be_stored(origin) && !uses_unwritten_word) return origin & kComputed ? origin : 0;
  reads.report(wave, lane, origin, old ? kOldValue : kStore);
  return 0;
}

// Returns the origin of what the word gets from `data`, or 0.
Origin update_lane(Wave& wave, Reads& reads, const event::Atomic& atomic, int lane, Origin old,
                   Origin data) {
  if (data && rank_of(data) != kUnwrittenGlobal) {
    reads.report(wave, lane, std::exchange(data, 0), kStore);
  }
  if (atomic.kind == event::Atomic::exchange) return data;
  // A word that already holds a result of padding just gets more of the same.
  if (old && !(old & kComputed)) {
    sets_bits(atomic) ? reads.warn_of(wave, lane, old, kOldValue)
                      : reads.report(wave, lane, old, kOldValue);
  }
  return data ? data | kComputed : 0;
}

// The bits of a word that these bits of an atomic's data may change.
u32 reach_of(const event::Atomic& atomic, u32 bits) {
  if (atomic.kind != event::Atomic::arithmetic) return bits;
  if (!atomic.is_packed) return ~0u;
  return (bits & 0xffff ? 0xffff : 0) | (bits >> 16 ? 0xffff0000 : 0);
}

}  // namespace

bool read_global(Wave& wave, Reads& reads, const Access& access, VectorTaint* words) {
  bool has_any = false;
  each_run(wave, access,
           [&](const Allocation& allocation, uint64_t start, uint64_t bytes, Mask run) {
             if (wave.block->is_copy() || !allocation.shadow->has_unwritten(start, bytes)) return;
             has_any = true;
             for (const int lane : lanes_of(run)) {
               for (int word = 0; word < access.words(); ++word) {
                 read_word(wave, reads, allocation, access.address(lane) + 4 * word,
                           std::min(access.bytes, 4u), words[word], lane);
               }
             }
           });
  return has_any;
}

void read_global(Wave& wave, Reads& reads, const event::ScalarLoad& load, VectorTaint& words) {
  const Allocation& allocation = wave.block->allocations().find(load.address);
  if (!may_be_unwritten(allocation) || wave.block->is_copy()) return;
  for (int word = 0; word < load.out.count; ++word) {
    read_word(wave, reads, allocation, load.address + 4 * word, 4, words, word);
  }
}

void write_global(Wave& wave, WaveTaint* taint, const event::Store& store) {
  note_written(wave, store.access);
  if (!taint) return;
  require_decided(wave, *taint, "a branch that decides a store");
  Mask tainted = 0;
  for (int word = 0; word < store.access.words(); ++word) {
    tainted |= taint->vectors[store.data + word].lanes;
  }
  for (const int lane : lanes_of(tainted & store.access.global_lanes())) {
    store_lane(wave, *taint, store, lane);
  }
}

void update_global(Wave& wave, Reads& reads, WaveTaint* taint, const event::Atomic& atomic,
                   VectorTaint* returned) {
  const Access& access = atomic.access;
  VectorTaint old[2], clean;
  if (!read_global(wave, reads, access, old) && !taint) return;
  if (taint) require_decided(wave, *taint, "a branch that decides an atomic update");
  const bool is_exchange = atomic.kind == event::Atomic::exchange;
  VectorTaint results[2];
  for (int word = 0; word < access.words(); ++word) {
    const VectorTaint& data = taint ? taint->vectors[atomic.data + word] : clean;
    const VectorTaint& expected = taint ? taint->vectors[atomic.expected + word] : clean;
    for (const int lane : lanes_of(access.global_lanes())) {
      // A part of a word is a neighbour of what the program means to update.
      const Origin whole = old[word].bits_at(lane) == ~0u ? old[word].origins[lane] : 0;
      Origin given;
      if (atomic.kind == event::Atomic::compare_and_swap) {
        if (whole && !(whole & kComputed) && !expected.bits_at(lane)) {
          reads.report(wave, lane, whole, kOldValue);
        }
        given = swap_lane(wave, reads, expected, data, lane, returned[word]);
      } else {
        given = update_lane(wave, reads, atomic, lane, whole, data.origin_at(lane));
        if (is_exchange || whole & kComputed) {
          returned[word].add(lane, old[word].bits_at(lane), old[word].origin_at(lane));
        }
      }
      if (given) results[word].add(lane, reach_of(atomic, data.bits_at(lane)), given);
    }
  }
  for (const int lane : lanes_of(access.global_lanes())) {
    for (int word = 0; word < access.words(); ++word) {
      const uint64_t address = access.address(lane) + 4 * word;
      const Origin before = old[word].origin_at(lane);
      // A result of padding stays one. It is marked anew, since a mark may hold its old value.
      if (before & kComputed && !is_exchange) {
        const u32 bits = old[word].bits[lane] | results[word].bits_at(lane);
        results[word].set(lane, bits, before);
      } else if (before) {
        Shadow& shadow = *wave.block->allocations().find(access.address(lane)).shadow;
        shadow.note_written(address, 4);
        shadow.settle_after_launch();
      }
      if (const u32 bits = results[word].bits_at(lane)) {
        mark_word(wave, reads, lane, address, bits, std::nullopt, results[word].origins[lane]);
      }
    }
  }
}

}  // namespace emulator::taint
