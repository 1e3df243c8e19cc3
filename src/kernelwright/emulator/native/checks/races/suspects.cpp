#include "checks/races/suspects.h"

#include "engine/block.h"
#include "engine/waivers.h"

namespace emulator::races {
namespace {

// Other sites are the addresses of their instructions.
constexpr Site kFirstSiteInACall = 1u << 31;
// If the values of this many reads at one site are dropped, the others' will be too.
constexpr int kMaxReadsFollowed = 1 << 14;

// In the order of `Kind`.
constexpr const char* kVerbs[] = {"reads", "updates", "writes"};
constexpr const char* kNouns[] = {"read", "atomic update", "write"};

bool is_shared(uint64_t line) { return line * kLineBytes >> 32 == kSharedWindow >> 32; }

// Those of the lane's own bytes that are among these bytes of a line.
Bytes bytes_of_lane(const Access& access, int lane, uint64_t line, Bytes bytes) {
  const int64_t offset = flat_address(access, lane) - line * kLineBytes;
  if (std::abs(offset) >= int64_t{kLineBytes}) return 0;
  return (offset < 0 ? bytes << -offset : bytes >> offset) & first_bytes(access.bytes);
}

// For the first four.
uint32_t bits_of_bytes(Bytes bytes) {
  uint32_t bits = 0;
  for (const int byte : lanes_of(bytes & 15)) bits |= 0xffu << 8 * byte;
  return bits;
}

std::string name_of_block(uint32_t number, const Dim3& grid) {
  const uint32_t row = number / grid[0];
  return "block (" + std::to_string(number % grid[0]) + ", " + std::to_string(row % grid[1]) +
         ", " + std::to_string(row / grid[1]) + ")";
}

std::string name_of_byte(const Race& race) {
  const uint64_t address = race.line * kLineBytes + std::countr_zero(race.bytes);
  if (is_shared(race.line)) {
    return "byte " + std::to_string(address - kSharedWindow) + " of shared memory";
  }
  const Allocation allocation = allocation_at(address).value_or(Allocation{address});
  return "byte " + std::to_string(address - allocation.start) + " of an allocation of " +
         std::to_string(allocation.size) + " bytes";
}

std::string what_is_missing(const Race& race, const std::string& other) {
  if (race.order == Order::lacks_acquire) {
    return "with no fence since the atomic or flag that told it of " + other;
  }
  // The "flag" of an atomic's race is as a rule the write itself, which no fence would order.
  if (race.order == Order::lacks_release && race.later.kind != Kind::update) {
    return "after " + other + ", which had no fence before the atomic or flag that told of it";
  }
  const bool is_one_block = race.earlier.block == race.later.block;
  return (is_one_block ? "with no barrier after " : "with nothing to order it after ") + other;
}

}  // namespace

Site Suspects::site_of(const Wave& wave) {
  if (wave.return_addresses.empty()) return wave.current->address;
  const Site next = kFirstSiteInACall + sites_in_calls_.size();
  return sites_in_calls_.try_emplace(wave.stack(), next).first->second;
}

[[gnu::cold]] Stop Suspects::describe(const Wave& wave, const Access& access,
                                      const Race& race) const {
  const Use &earlier = race.earlier, &later = race.later;
  const std::string own = "wave " + std::to_string(later.wave);
  const std::string other =
      (earlier.block == later.block
           ? "wave " + std::to_string(earlier.wave)
           : name_of_block(earlier.block, wave.block->dispatch().launch.grid)) +
      "'s " + kNouns[int(earlier.is_idle_atomic ? Kind::update : earlier.kind)];
  std::string message = own + " " + kVerbs[int(later.is_idle_atomic ? Kind::update : later.kind)] +
                        " " + name_of_byte(race) + ", " + what_is_missing(race, other);
  if (earlier.kind == later.kind) message += ", so either value may stay";
  Mask lanes = access.lanes;
  while (!bytes_of_lane(access, first_lane(lanes), race.line, race.bytes & -race.bytes)) {
    lanes &= lanes - 1;
  }
  const char* code = is_shared(race.line) ? kSharedRace : kGlobalRace;
  Stop stop = stop_at(wave, first_lane(lanes), Outcome::faulted, code, message);
  stop.fault.places[0].role = own + "'s access";
  stop.fault.places.push_back({other, {earlier.site}});
  for (const auto& [stack, site] : sites_in_calls_) {
    if (site == earlier.site) stop.fault.places[1].stack = stack;
  }
  stop.role = Stop::cause;
  stop.fault.is_warning = race.verdict == Verdict::doubtful || race.verdict == Verdict::lost_update;
  // Sound programs test global memory that others set, as a search does for the nodes it has seen.
  if (race.verdict == Verdict::peek || !is_shared(race.line)) stop.in_branch = Stop::warns;
  if (race.verdict == Verdict::lost_update) stop.in_branch = Stop::passes;
  return stop;
}

void Suspects::add(const Wave& wave, const Access& access, const Race& race) {
  const Use& read = race.earlier.kind == Kind::read ? race.earlier : race.later;
  const bool has_read = read.kind == Kind::read;
  if (has_read && is_guess(read.site)) return;
  const auto [known, is_new] = indices_.try_emplace(
      {race.earlier.site, race.later.site, uint32_t(race.verdict)}, suspects_.size());
  if (is_new) {
    suspects_.push_back({describe(wave, access, race), race.verdict});
    if (has_read) suspects_.back().read = read.site;
    if (race.verdict == Verdict::wrong) fail(*wave.block, suspects_.back().stop);
  }
  int& kept = suspects_[known->second].kept_reads;
  if (race.verdict < Verdict::wrong_if_used || kept == kMaxReadsFollowed) return;
  Bytes& bytes =
      reads_[{read.block, read.wave, read.interval(), read.site, race.line, known->second}];
  kept += !bytes;
  bytes |= race.bytes;
}

bool Suspects::narrow_down(const Launch& launch) {
  bool has_reads = false;
  for (auto& [stop, verdict, read, kept_reads] : suspects_) {
    place_in(launch, stop.fault);
    const bool is_a_guess = read && is_guess(*read);
    const bool is_a_flag = verdict == Verdict::lost_update && !stored_after_.contains(*read);
    if (is_a_guess || is_a_flag || (kept_reads && is_waived(stop.fault))) verdict = Verdict::sound;
    has_reads |= verdict >= Verdict::wrong_if_used;
  }
  return has_reads;
}

void Suspects::follow(Wave& wave, const Access& access, const Use& read, uint64_t line) const {
  const ReadKey first{read.block, read.wave, read.interval(), read.site, line, 0};
  DeferredFaults& deferred = wave.block->observer<Taint>().deferred;
  ReadKey last = first;
  last.back() = suspects_.size();
  for (auto each = reads_.lower_bound(first); each != reads_.end() && each->first < last; ++each) {
    const Suspect& suspect = suspects_[each->first.back()];
    if (suspect.verdict == Verdict::sound) continue;
    for (const int lane : lanes_of(access.lanes)) {
      const Bytes bytes = bytes_of_lane(access, lane, line, each->second);
      for (int word = 0; word < access.words(); ++word) {
        const uint32_t bits = bits_of_bytes(bytes >> 4 * word);
        if (bits) deferred.add(wave, word, Mask{1} << lane, [&] { return suspect.stop; }, bits);
      }
    }
  }
}

void Suspects::presume_used(Ending& ending) {
  for (Suspect& suspect : suspects_) {
    if (suspect.verdict == Verdict::peek) suspect.verdict = Verdict::doubtful;
  }
  const auto wrong = std::ranges::find(suspects_, Verdict::wrong_if_used, &Suspect::verdict);
  if (wrong == suspects_.end()) return add_warnings(ending);
  ending.stop = wrong->stop;
}

void Suspects::add_warnings(Ending& ending) const {
  for (const Suspect& suspect : suspects_) {
    if (suspect.verdict != Verdict::doubtful) continue;
    ending.warnings.push_back(suspect.stop.fault);
    ending.warnings.back().is_warning = true;
  }
}

}  // namespace emulator::races
