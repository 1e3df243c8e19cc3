#include <algorithm>

#include "checks/array_overruns.h"
#include "engine/block.h"

namespace emulator {

SharedOverruns::Range SharedOverruns::Range::of(const Access& access, Mask lanes) {
  if (!lanes) return {};
  Lanes is_active;
  expand(lanes, is_active);
  uint32_t first = UINT32_MAX, last = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    first = std::min(first, access.offsets[lane] | ~is_active[lane]);
    last = std::max(last, access.offsets[lane] & is_active[lane]);
  }
  return {first, last + access.bytes};
}

std::string SharedOverruns::Range::text() const {
  return "bytes " + std::to_string(start) + " to " + std::to_string(end - 1);
}

Mask SharedOverruns::lanes_within(const Access& access, Range range, int word) {
  Lanes is_inside;
  EACH_LANE(lane)
  is_inside[lane] = access.offsets[lane] + 4 * word - range.start < range.end - range.start;
  return nonzero(is_inside) & access.shared_lanes;
}

void SharedOverruns::write(Wave& wave, const Access& access) {
  const SourceNote* note = wave.current->note;
  auto own = std::ranges::find(writers_, note, &Writer::note);
  if (own == writers_.end()) own = writers_.insert(own, {note, wave.stack(), access.bytes});
  const Range range = Range::of(access, access.shared_lanes);
  if (own->range.holds(range) || !wave.block->has_checked_shared_memory()) return;
  own->range.add(range);
  for (const Writer& other : writers_) {
    if (other.note->array != note->array && other.range.overlaps(own->range) && other.has_moved() &&
        own->has_moved()) {
      fail(*wave.block, stop_for_overlap(wave, access, *own, other));
    }
  }
}

// Either may be at fault. An index is too large more often than too small, so the lower one leads.
Stop SharedOverruns::stop_for_overlap(const Wave& wave, const Access& access, const Writer& own,
                                      const Writer& other) {
  const bool is_lower = own.range.start <= other.range.start;
  const Writer &lower = is_lower ? own : other, &upper = is_lower ? other : own;
  const std::string first = "`" + lower.note->name + "`", second = "`" + upper.note->name + "`";
  const Mask lanes = is_lower ? lanes_within(access, other.range, 0) : 0;
  Stop stop = stop_at(wave, first_lane(lanes), Outcome::bad_address, kOutOfBounds,
                      "an index is outside its shared array, since the writes to " + first + " (" +
                          lower.range.text() + ") overlap those to " + second + " (" +
                          upper.range.text() + ")");
  if (!lanes) stop.fault.thread.reset();
  stop.fault.places = {{"the write to " + first, lower.stack},
                       {"the write to " + second, upper.stack}};
  return stop;
}

// As past the end of shared memory, a read is a fault only once its value is used.
void SharedOverruns::read(Wave& wave, const event::Load& load) {
  const Access& access = load.access;
  const SourceNote& note = *wave.current->note;
  const Range range = Range::of(access, access.shared_lanes);
  Range& seen = readers_[&note];
  if (seen.holds(range)) return;
  const auto other = std::ranges::find_if(writers_, [&](const Writer& each) {
    return each.note->array != note.array && each.has_moved() && each.range.overlaps(range);
  });
  if (other == writers_.end()) return seen.add(range);

  Mask strays = 0;
  for (int word = 0; word < access.words(); ++word)
    strays |= lanes_within(access, other->range, word);
  Range inside = seen;
  inside.add(Range::of(access, access.shared_lanes & ~strays));
  // The note may be a neighbour's, so the load must also have read the array that it names.
  const bool is_confirmed = std::ranges::any_of(writers_, [&](const Writer& each) {
    return each.note->array == note.array && each.has_moved() && each.range.overlaps(inside);
  });
  for (int word = 0; is_confirmed && word < access.words(); ++word) {
    const Mask lanes = lanes_within(access, other->range, word);
    if (!lanes) continue;
    wave.block->observer<Taint>().deferred.add(wave, word, lanes, [&] {
      const std::string name = "`" + other->note->name + "`";
      Stop stop = stop_at(wave, first_lane(lanes), Outcome::bad_address, kOutOfBounds,
                          "a read of the shared array `" + note.name + "` lands in " + name);
      stop.fault.places = {{"the read", wave.stack()}, {"the write to " + name, other->stack}};
      return stop;
    });
  }
}

}  // namespace emulator
