// Where a tainted value came from, in 32 bits. Of two origins in one result, the greater is kept.
#pragma once

#include <cstdint>

namespace emulator::taint {

// A Rank, flags, the lane that a shuffle read, and the index of the read among its block's.
using Origin = uint32_t;

enum Rank : Origin {
  // A sound program might use it too.
  kDoubtful = 1u << 29,
  kUnwrittenGlobal = 2u << 29,
  kUnwrittenShared = 3u << 29,
  // The zero that a shuffle gives for an inactive lane.
  kZeroFromLane = 4u << 29,
  kFaultyRead = 5u << 29,
};

constexpr Origin kRankBits = 7u << 29;
// It is the result of arithmetic or of a choice, and so no mere copy.
constexpr Origin kComputed = 1u << 28;
// The index is that of a deferred fault.
constexpr Origin kDeferred = 1u << 27;
// A compare-and-swap returned it, and its loop will compare it with a copy of itself.
constexpr Origin kSwapped = 1u << 26;
constexpr int kLaneShift = 20;
constexpr Origin kIndexBits = (1u << kLaneShift) - 1;

constexpr Rank rank_of(Origin origin) { return Rank(origin & kRankBits); }

}  // namespace emulator::taint
