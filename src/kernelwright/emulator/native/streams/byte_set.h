// A set of addresses. Its size and its operations' cost grow with the pages that are partly in it.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "engine/region.h"

namespace emulator::streams {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kAllBits = ~uint64_t{0};

// One bit for each byte of a page.
struct PageBits {
  std::array<uint64_t, kPageBytes / 64> words = {};

  // `bytes` is not 0.
  [[gnu::always_inline]] void add(uint32_t offset, uint32_t bytes) {
    const uint32_t first = offset / 64, last = (offset + bytes - 1) / 64;
    const uint64_t head = kAllBits << offset % 64, tail = kAllBits >> -(offset + bytes) % 64;
    words[first] |= first == last ? head & tail : head;
    if (first == last) return;
    for (uint32_t index = first + 1; index < last; ++index) words[index] = kAllBits;
    words[last] |= tail;
  }

  bool is_all(uint64_t word) const {
    return std::ranges::all_of(words, [&](uint64_t each) { return each == word; });
  }
};

// By their numbers, and without `end`.
struct Pages {
  uint64_t first;
  uint64_t end;
};

class ByteSet {
 public:
  ByteSet() = default;
  explicit ByteSet(const Region& region);

  void add(Pages pages);
  // The bits are shared, and must not change any more.
  void add(uint64_t page, std::shared_ptr<const PageBits> bits);
  void add(const ByteSet& other);
  void remove(const ByteSet& other);
  void move_by(int64_t pages);

  bool is_empty() const { return pieces_.empty(); }
  bool overlaps(const ByteSet& other) const;
  bool contains(ByteSet other) const;
  // The first `most` runs of pages that are in the set, wholly or at all.
  std::vector<Pages> pages(bool only_whole, size_t most) const;

 private:
  // Whole pages if it has no bits, and else a part of one page.
  struct Piece {
    uint64_t end;
    std::shared_ptr<const PageBits> bits;
  };
  // By their first page.
  using Pieces = std::map<uint64_t, Piece>;

  // The first piece that has this page or a later one.
  Pieces::const_iterator from(uint64_t page) const;
  void add(uint64_t page, const PageBits& bits);
  void remove(Pages pages);
  void remove(uint64_t page, const PageBits& bits);

  Pieces pieces_;
};

}  // namespace emulator::streams
