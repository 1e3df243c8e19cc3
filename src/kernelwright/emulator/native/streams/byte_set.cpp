#include "streams/byte_set.h"

namespace emulator::streams {
namespace {

bool have_common_bits(const PageBits* one, const PageBits* other) {
  if (!one || !other) return true;
  uint64_t common = 0;
  for (size_t index = 0; index < one->words.size(); ++index) {
    common |= one->words[index] & other->words[index];
  }
  return common;
}

}  // namespace

ByteSet::ByteSet(const Region& region) {
  // A strided tensor has many runs in a page, which is added once they are all known.
  uint64_t page = region.start() / kPageBytes;
  PageBits bits;
  region.each_run([&](uint64_t address, uint64_t bytes) {
    for (const uint64_t end = address + bytes; address < end;) {
      if (address / kPageBytes != page) {
        add(page, bits);
        page = address / kPageBytes;
        bits = {};
      }
      const uint64_t offset = address % kPageBytes;
      if (offset == 0 && end - address >= kPageBytes) {
        add(Pages{page, end / kPageBytes});
        address = end - end % kPageBytes;
      } else {
        const uint64_t count = std::min(end - address, kPageBytes - offset);
        bits.add(offset, count);
        address += count;
      }
    }
  });
  add(page, bits);
}

void ByteSet::add(Pages pages) {
  remove(pages);
  auto next = pieces_.lower_bound(pages.end);
  if (next != pieces_.end() && next->first == pages.end && !next->second.bits) {
    pages.end = next->second.end;
    next = pieces_.erase(next);
  }
  Piece* before = next == pieces_.begin() ? nullptr : &std::prev(next)->second;
  if (before && before->end == pages.first && !before->bits) {
    before->end = pages.end;
  } else {
    pieces_.emplace_hint(next, pages.first, Piece{pages.end, nullptr});
  }
}

void ByteSet::add(uint64_t page, const PageBits& bits) {
  if (!bits.is_all(0)) add(page, std::make_shared<PageBits>(bits));
}

void ByteSet::add(uint64_t page, std::shared_ptr<const PageBits> bits) {
  const auto old = from(page);
  if (old != pieces_.end() && old->first <= page) {
    if (!old->second.bits) return;
    const auto both = std::make_shared<PageBits>(*bits);
    for (size_t index = 0; index < both->words.size(); ++index) {
      both->words[index] |= old->second.bits->words[index];
    }
    bits = both;
  }
  if (bits->is_all(kAllBits)) return add(Pages{page, page + 1});
  pieces_.insert_or_assign(old, page, Piece{page + 1, std::move(bits)});
}

void ByteSet::add(const ByteSet& other) {
  for (const auto& [first, piece] : other.pieces_) {
    piece.bits ? add(first, piece.bits) : add(Pages{first, piece.end});
  }
}

void ByteSet::remove(const ByteSet& other) {
  if (is_empty()) return;
  const uint64_t end = pieces_.rbegin()->second.end;
  auto each = other.from(pieces_.begin()->first);
  for (; each != other.pieces_.end() && each->first < end; ++each) {
    const auto& [first, piece] = *each;
    piece.bits ? remove(first, *piece.bits) : remove(Pages{first, piece.end});
  }
}

void ByteSet::move_by(int64_t pages) {
  Pieces moved;
  for (const auto& [first, piece] : pieces_) moved[first + pages] = {piece.end + pages, piece.bits};
  pieces_ = std::move(moved);
}

bool ByteSet::overlaps(const ByteSet& other) const {
  if (other.pieces_.size() < pieces_.size()) return other.overlaps(*this);
  for (const auto& [first, piece] : pieces_) {
    auto each = other.from(first);
    if (each != other.pieces_.end() && each->first < piece.end &&
        have_common_bits(piece.bits.get(), each->second.bits.get())) {
      return true;
    }
  }
  return false;
}

bool ByteSet::contains(ByteSet other) const {
  other.remove(*this);
  return other.is_empty();
}

std::vector<Pages> ByteSet::pages(bool only_whole, size_t most) const {
  std::vector<Pages> runs;
  for (const auto& [first, piece] : pieces_) {
    if (only_whole && piece.bits) continue;
    if (!runs.empty() && runs.back().end == first) {
      runs.back().end = piece.end;
    } else if (runs.size() < most) {
      runs.push_back({first, piece.end});
    }
  }
  return runs;
}

ByteSet::Pieces::const_iterator ByteSet::from(uint64_t page) const {
  const auto after = pieces_.upper_bound(page);
  return after != pieces_.begin() && std::prev(after)->second.end > page ? std::prev(after) : after;
}

void ByteSet::remove(Pages pages) {
  for (auto each = from(pages.first); each != pieces_.end() && each->first < pages.end;) {
    const Pages old{each->first, each->second.end};
    each = pieces_.erase(each);
    if (old.first < pages.first) pieces_[old.first] = {pages.first, nullptr};
    if (old.end > pages.end) pieces_[pages.end] = {old.end, nullptr};
  }
}

void ByteSet::remove(uint64_t page, const PageBits& bits) {
  const auto old = from(page);
  if (old == pieces_.end() || old->first > page) return;
  const PageBits* old_bits = old->second.bits.get();
  if (!have_common_bits(old_bits, &bits)) return;
  PageBits rest;
  for (size_t index = 0; index < rest.words.size(); ++index) {
    rest.words[index] = (old_bits ? old_bits->words[index] : kAllBits) & ~bits.words[index];
  }
  remove(Pages{page, page + 1});
  add(page, rest);
}

}  // namespace emulator::streams
