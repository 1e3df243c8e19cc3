// The races that a run in order has found, and the reads among them whose values must be followed.
#pragma once

#include <map>
#include <set>

#include "checks/races/verdicts.h"
#include "engine/grid.h"

namespace emulator::races {

struct Race {
  const Use& earlier;
  const Use& later;
  Order order;
  Verdict verdict;
  // A line of shared memory is numbered by its flat address.
  uint64_t line;
  Bytes bytes;
};

class Suspects {
 public:
  // Stands for the wave's current instruction and the calls that led to it.
  Site site_of(const Wave& wave);

  // The later access is the wave's current instruction. Throws a Stop if the race is wrong as it
  // stands, and is not waived.
  void add(const Wave& wave, const Access& access, const Race& race);

  // A read is only a guess if a swap then checks it, or if it is tried again. So it
  // races with nothing, and may cover the bytes of neighbours as an atomic on half a word does.
  void note_guess(Site read) { guesses_.insert(read); }
  bool is_guess(Site read) const { return guesses_.contains(read); }
  // The wave that read at this site went on to store to the same bytes.
  void note_store_after(Site read) { stored_after_.insert(read); }

  // After the run, drops the reads that are sound or waived, and says whether any are left.
  bool narrow_down(const Launch& launch);
  // In the next run, taints what this read gets from the bytes that race.
  void follow(Wave& wave, const Access& access, const Use& read, uint64_t line) const;
  // For when there can be no next run.
  void presume_used(Ending& ending);
  void add_warnings(Ending& ending) const;

  // Compare-and-swaps that have followed a read of their bytes, with no change in between.
  std::set<Site> loops;

 private:
  struct Suspect {
    Stop stop;
    Verdict verdict;
    std::optional<Site> read;
    int kept_reads = 0;
  };

  // The block, wave, interval between barriers, site and line of a read; then its suspect's index.
  using ReadKey = std::array<uint64_t, 6>;

  Stop describe(const Wave& wave, const Access& access, const Race& race) const;

  // In the order in which they were found. There is one for each verdict on each pair of sites.
  std::vector<Suspect> suspects_;
  std::map<std::array<uint32_t, 3>, size_t> indices_;
  std::map<ReadKey, Bytes> reads_;
  std::set<Site> guesses_, stored_after_;
  std::map<std::vector<uint64_t>, Site> sites_in_calls_;
};

}  // namespace emulator::races
