// A set of addresses. Its size and its operations' cost grow with the pages that are partly in it.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <memory>

#include "engine/region.h"

namespace emulator::streams {

constexpr uint64_t kPageBytes = 4096;

// One bit for each byte of a page.
struct PageBits {
  std::array<uint64_t, kPageBytes / 64> words = {};

  // Returns how many of the bytes are new.
  uint32_t add(uint32_t offset, uint32_t bytes) {
    uint32_t added = 0;
    for (const uint32_t end = offset + bytes; offset < end;) {
      const uint32_t count = std::min(end - offset, 64 - offset % 64);
      const uint64_t mask = ~uint64_t{0} >> (64 - count) << offset % 64;
      added += std::popcount(mask & ~words[offset / 64]);
      words[offset / 64] |= mask;
      offset += count;
    }
    return added;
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
  void add(uint64_t page, const PageBits& bits);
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
  void remove(Pages pages);
  void remove(uint64_t page, const PageBits& bits);

  Pieces pieces_;
};

}  // namespace emulator::streams
