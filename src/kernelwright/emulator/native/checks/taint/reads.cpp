#include "checks/taint/reads.h"

#include "engine/block.h"
#include "engine/shadow.h"

namespace emulator::taint {
namespace {

// Without optimisation, one function reads for many of the user's lines.
uint64_t hash_of_place(const Wave& wave) {
  uint64_t hash = wave.current->address;
  for (const uint64_t call : wave.return_addresses) hash = hash * 0x9e3779b97f4a7c15 + call;
  return hash;
}

Place here(const Wave& wave, std::string role) {
  return {std::move(role), wave.stack(), wave.block->code().file()};
}

Trail trail_of_global(const Wave& wave, uint64_t size, uint16_t earlier) {
  Trail trail{kUnwrittenGlobal, unwritten_global(size), {here(wave, "the read")}};
  if (!earlier) return trail;
  const Trail& copy = trail_numbered(earlier);
  if (copy.kind != kUnwrittenGlobal) return copy;
  trail.memory = "a copy of " + copy.memory.substr(copy.memory.find("global memory"));
  trail.places.push_back(copy.places[0]);
  trail.places.back().role = "the copy";
  return trail;
}

}  // namespace

template <typename Describe>
Origin Reads::origin_for(const Key& key, Describe describe) {
  Origin& origin = origins_[key];
  if (!origin) {
    trails_.push_back(describe());
    origin = trails_.back().kind | (trails_.size() - 1);
  }
  return origin;
}

Origin Reads::of_shared(const Wave& wave) {
  return origin_for({hash_of_place(wave), kUnwrittenShared}, [&] {
    return Trail{kUnwrittenShared, "shared memory that nobody wrote", {here(wave, "the read")}};
  });
}

Origin Reads::of_global(const Wave& wave, const Allocation& allocation, uint64_t address,
                        uint16_t trail) {
  const Shadow::Copied& copied = allocation.shadow->copied;
  if (!trail && address >= copied.start && address < copied.end) trail = copied.trail;
  return origin_for({hash_of_place(wave), kUnwrittenGlobal, allocation.size, trail},
                    [&] { return trail_of_global(wave, allocation.size, trail); });
}

Origin Reads::of_lane(const Wave& wave, int lane, Rank rank) {
  const auto describe = [&] { return Trail{rank, "", {here(wave, "the shuffle")}}; };
  return origin_for({hash_of_place(wave), rank}, describe) | lane << kLaneShift;
}

Origin Reads::of_deferred(uint32_t index) const {
  return (deferred.stops[index].fault.is_warning ? kDoubtful : kFaultyRead) | kDeferred | index;
}

uint16_t Reads::trail_of_store(const Wave& wave, Origin origin) {
  const auto [known, is_new] = stored_.try_emplace({origin, hash_of_place(wave)});
  if (!is_new) return known->second;
  Trail trail = trails_[origin & kIndexBits];
  if (origin & ~trail.kind & kComputed) {
    trail.kind |= kComputed;
    trail.places.push_back(here(wave, "the store of the result"));
  }
  if (trail.kernel.empty()) trail.kernel = wave.block->dispatch().launch.kernel.name();
  return known->second = number_of(trail);
}

Stop Reads::stop_for(const Wave& wave, int lane, Origin origin, const char* use) const {
  if (origin & kDeferred) return deferred.stops[origin & kIndexBits];
  const Trail& trail = trails_[origin & kIndexBits];
  const bool is_from_lane = trail.memory.empty();
  const std::string value = is_from_lane ? "a value that a shuffle read from the inactive lane " +
                                               std::to_string((origin >> kLaneShift) % kLanes)
                                         : "a value read from " + trail.memory;
  Stop stop = stop_at(wave, lane, Outcome::faulted, is_from_lane ? kInactiveLane : kUninitialised,
                      value + " reaches " + use);
  stop.fault.places = trail.places;
  stop.fault.places.push_back(here(wave, "its use"));
  // A read that comes too early for lack of a barrier looks uninitialised at first.
  stop.role = Stop::symptom;
  return stop;
}

void Reads::report(const Wave& wave, int lane, Origin origin, const char* use) {
  if (wave.block->is_copy()) throw Stop{};
  if (!is_checked(*wave.block, origin)) return;
  if (!reported_.insert({origin, hash_of_place(wave)}).second) return;
  (rank_of(origin) == kDoubtful ? warn : fail)(*wave.block, stop_for(wave, lane, origin, use));
}

void Reads::warn_of(const Wave& wave, int lane, Origin origin, const char* use) {
  if (!is_checked(*wave.block, origin)) return;
  if (!reported_.insert({origin, hash_of_place(wave)}).second) return;
  Stop stop = stop_for(wave, lane, origin, use);
  // Which block comes first to a word that several update depends on the cores.
  stop.fault.block = stop.fault.thread = std::nullopt;
  warn(*wave.block, stop);
}

void Reads::report_branch(const Wave& wave, int lane, Origin origin) {
  const auto in_branch =
      origin & kDeferred ? deferred.stops[origin & kIndexBits].in_branch : Stop::stands;
  if (in_branch == Stop::passes) return;
  report(wave, lane, in_branch == Stop::warns ? (origin & ~kRankBits) | kDoubtful : origin,
         "a branch");
}

bool Reads::is_racing(Origin origin) const {
  if (!(origin & kDeferred)) return false;
  const std::string& code = deferred.stops[origin & kIndexBits].fault.code;
  return code == kSharedRace || code == kGlobalRace;
}

}  // namespace emulator::taint
