#include <utility>

#include "engine/block.h"
#include "hunt/suspects.h"
#include "hunt/tracer.h"

namespace emulator::hunt {
namespace {

// Instructions of a wave, which take a few seconds. A limit in time would not repeat.
constexpr uint64_t kMaxSteps = 4'000'000;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace

void Tracer::on(Block& block, const event::BlockStart&) {
  memory.write(address_of(block.shared()), block.shared_bytes(), {});
  for (const auto& wave : block.waves()) {
    wave->is_traced = true;
    waves_[wave.get()] = {};
    memory.write(address_of(wave->private_memory.data()), wave->private_memory.size(), {});
  }
}

void Tracer::on(Wave& wave, const event::Step&) {
  if (++steps_ > kMaxSteps) throw TooLong{};
  if (std::exchange(running_, &wave) != &wave) own_ = &waves_[&wave];
  own_->address = {};
}

// Only its offset decides that a dropped lane gets 0.
void Tracer::fill_dropped(const Access& access, int out, int words) {
  for (const int lane : lanes_of(access.dropped_lanes)) {
    for (int word = 0; word < words; ++word) own_->vectors[out + word][lane] = own_->address[lane];
  }
}

void Tracer::on(Wave& wave, const event::Load& load) {
  const Access& access = load.access;
  fill_dropped(access, load.out, access.words());
  const Marks loaded = access.global_lanes() ? clues.nan(wave, false) : Marks{};
  for (const int lane : lanes_of(access.lanes)) {
    for (int word = 0; word < access.words(); ++word) {
      Marks marks = memory.read(access.address(lane) + 4 * word, std::min(access.bytes, 4u));
      if (!marks.nan) marks.nan = loaded.nan;
      own_->vectors[load.out + word][lane] = clues.join(marks, own_->address[lane]);
    }
  }
}

void Tracer::on(Wave& wave, const event::ScalarLoad& load) {
  const Marks loaded = clues.nan(wave, false);
  for (int word = 0; word < load.out.count; ++word) {
    Marks marks = memory.read(load.address + 4 * word, 4);
    if (!marks.nan) marks.nan = loaded.nan;
    write_scalar(scalar_operand(load.out.index + word), clues.join(marks, own_->address[0]));
  }
}

Marks Tracer::circumstances(const Access& access, int data, int lane) {
  const Marks marks = clues.join(own_->address[lane], own_->scalars[kExec][lane].without_nan());
  return clues.join(marks, suspect_store(clues, access.lanes, own_->vectors[data][0]));
}

void Tracer::note_stored(Marks marks) {
  if (std::exchange(last_stored_, marks) == marks) return;
  for (const uint16_t number : clues.numbers_in(marks)) clues.all[number].is_stored = true;
}

void Tracer::on(Wave&, const event::Store& store) {
  const Access& access = store.access;
  for (const int lane : lanes_of(access.lanes)) {
    const Marks more = circumstances(access, store.data, lane);
    for (int word = 0; word < access.words(); ++word) {
      const Marks marks = clues.join(own_->vectors[store.data + word][lane], more);
      memory.write(access.address(lane) + 4 * word, std::min(access.bytes, 4u), marks);
      if (!has_lane(access.private_lanes, lane)) note_stored(marks);
    }
  }
}

void Tracer::on(Wave&, const event::Atomic& atomic) {
  const Access& access = atomic.access;
  for (const int lane : lanes_of(access.lanes)) {
    const Marks old = memory.read(access.address(lane), access.bytes);
    Marks marks = clues.join(old, circumstances(access, atomic.data, lane));
    for (int word = 0; word < access.words(); ++word) {
      marks = clues.join(marks, own_->vectors[atomic.data + word][lane]);
    }
    memory.write(access.address(lane), access.bytes, marks);
    note_stored(marks);
    for (int word = 0; word < atomic.out.count; ++word) {
      own_->vectors[atomic.out.index + word][lane] = old;
    }
  }
  fill_dropped(access, atomic.out.index, atomic.out.count);
}

}  // namespace emulator::hunt
