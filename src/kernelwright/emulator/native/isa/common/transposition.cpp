#include "isa/common/transposition.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

namespace emulator {
namespace {

constexpr int kColumns = 16;

Transposition make(int words, int element_bits) {
  // An element of 6 bits may lie in two registers, but a third of one does not.
  const int piece_bits = std::gcd(element_bits, 32), lane_bits = 32 * words;
  Transposition transposition{words, (1u << piece_bits) - 1};
  for (int bit = 0; bit < lane_bits; bit += piece_bits) {
    Transposition::Piece piece{bit / 32, bit % 32};
    for (int lane = 0; lane < kLanes; ++lane) {
      const int row = bit / element_bits, column = lane % kColumns;
      const int place = (row * kColumns + column) * element_bits + bit % element_bits;
      piece.sources[lane] = place % lane_bits / 32 * kLanes + lane - column + place / lane_bits;
      piece.source_shifts[lane] = place % 32;
    }
    transposition.pieces.push_back(piece);
  }
  return transposition;
}

}  // namespace

const Transposition& Transposition::of(int words, int element_bits) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<int, int>, Transposition>;
  std::lock_guard lock(mutex);
  Transposition& found = known[{words, element_bits}];
  if (found.pieces.empty()) found = make(words, element_bits);
  return found;
}

void Transposition::apply(const uint32_t* from, uint32_t* to) const {
  std::fill_n(to, words * kLanes, 0);
  for (const Piece& piece : pieces) {
    uint32_t* out = to + piece.word * kLanes;
    const uint32_t kept = mask, shift = piece.shift;
    EACH_LANE(lane) {
      out[lane] |= (from[int(piece.sources[lane])] >> piece.source_shifts[lane] & kept) << shift;
    }
  }
}

}  // namespace emulator
