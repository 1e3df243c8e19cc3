// What a transposing read does. The data of each 16 lanes, one lane's after another's, is a matrix
// with 16 columns in the order of its rows. Each of those lanes gets one column.
#pragma once

#include <vector>

#include "engine/lanes.h"

namespace emulator {

struct Transposition {
  // Some bits that stay together, in each lane of one register of the result.
  struct Piece {
    int word;
    int shift;
    // For each lane: where its bits are, as `word * kLanes + lane`, and from which bit.
    uint32_t sources[kLanes];
    uint32_t source_shifts[kLanes];
  };

  // A lane's data fills `words` registers.
  static const Transposition& of(int words, int element_bits);
  // The two must not overlap.
  void apply(const uint32_t* from, uint32_t* to) const;

  int words;
  // As many bits as a piece has.
  uint32_t mask;
  std::vector<Piece> pieces;
};

}  // namespace emulator
