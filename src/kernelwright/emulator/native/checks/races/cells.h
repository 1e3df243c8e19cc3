// Who has used each part of some memory, in 32 bits: enough to tell that no two waves share it.
#pragma once

#include <algorithm>
#include <vector>

#include "checks/races/operation.h"

namespace emulator::races {

// What marking found. Another wave's write was written over, which is harmless if the value stays;
// or any other use by two waves that might be a race.
constexpr uint32_t kRewrite = 1;
constexpr uint32_t kClash = 2;

// One access, as a cell records it. From the top bit down, a cell holds a block, the count of its
// barriers, a wave, the kinds of access since that barrier, and the kinds in the whole launch. All
// ones for the block or the wave mean several.
class Stamp {
 public:
  static constexpr uint32_t kEverRead = 1, kEverChanged = 2;

  Stamp() = default;
  // In a grid of millions of blocks, some that are millions apart count as one.
  Stamp(uint64_t block, uint64_t blocks) {
    const int shift = std::max<int>(32 - std::bit_width(blocks), kIntervalShift);
    block_mask_ = ~0u << shift;
    owner_ = block % (block_mask_ >> shift) << shift;
  }

  // Once the count is full, barriers go unnoticed, which only makes for more clashes.
  void pass_barrier() {
    if (~(owner_ | block_mask_) >> kIntervalShift) owner_ += 1 << kIntervalShift;
  }

  Stamp of(const Wave& wave, const Operation& operation) const {
    Stamp stamp = *this;
    const Kind kind = operation.kind();
    stamp.owner_ |= wave.index << kWaveShift;
    stamp.now_ = kReadNow << int(kind);
    // What an atomic returns depends on which block was first, and so does what an exchange leaves.
    const bool is_exchange = operation.atomic && operation.atomic->kind == event::Atomic::exchange;
    const bool excludes_all = kind == Kind::write || is_exchange || operation.returns_old_value();
    stamp.ever_ = excludes_all ? kEver : kind == Kind::read ? kEverRead : kEverChanged;
    return stamp;
  }

  bool changes() const { return ever_ & kEverChanged; }

  // It has no branches, so that loops over cells are vectorised.
  [[gnu::always_inline]] uint32_t mark(uint32_t& cell) const {
    const auto all_if = [](bool condition) { return -uint32_t{condition}; };
    const uint32_t differences = (cell ^ owner_) & all_if(cell);
    const uint32_t other_block = all_if(differences & block_mask_);
    const uint32_t same_interval = all_if(!(differences >> kIntervalShift));
    const uint32_t other_wave = same_interval & all_if(differences & kWave);
    const uint32_t before = cell & kNow & same_interval;
    // After a wave's second write there is no one value that others may write too.
    const uint32_t writes = all_if(now_ == kWriteNow);
    const uint32_t now = before | now_ | (writes & all_if(before) & ~other_wave & kNow);
    const uint32_t ever = (cell & kEver) | ever_;
    cell = owner_ | (other_block & block_mask_) | (other_wave & kWave) | now | ever;
    const uint32_t clash =
        (other_block & all_if(ever == kEver)) | (other_wave & all_if(now & (now - 1)));
    return (clash & kClash) | (other_wave & writes & kRewrite);
  }

 private:
  static constexpr uint32_t kEver = kEverRead | kEverChanged;
  static constexpr uint32_t kReadNow = 4, kWriteNow = 16, kNow = 28;
  static constexpr int kWaveShift = 5;
  static constexpr int kIntervalShift = kWaveShift + std::bit_width<uint32_t>(kMaxWaves);
  static constexpr uint32_t kWave = (1 << kIntervalShift) - (1 << kWaveShift);

  uint32_t owner_ = 0;
  uint32_t block_mask_ = 0;
  uint32_t now_ = 0;
  uint32_t ever_ = 0;
};

// At first a cell stands for as many bytes as a wave often uses at once. When an access covers only
// part of one, all cells are split, down to single bytes.
class Cells {
 public:
  void reset(uint32_t bytes) {
    shift_ = kFirstShift;
    cells_.assign((bytes + (1 << shift_) - 1) >> shift_, 0);
  }

  uint32_t mark(uint32_t offset, uint32_t bytes, const Stamp stamp) {
    fit(offset | bytes);
    uint32_t* const cells = &cells_[offset >> shift_];
    const size_t count = bytes >> shift_;
    if (count == 1) return stamp.mark(*cells);
    uint32_t found = 0;
    for (size_t index = 0; index < count; ++index) found |= stamp.mark(cells[index]);
    return found;
  }

  // The same for `bytes` at the offset of each of these lanes.
  uint32_t mark_lanes(const uint32_t* offsets, Mask lanes, uint32_t bytes, Stamp stamp);

  // For each stretch of bytes that was written or updated, `visit(offset, bytes)`.
  void each_change(auto visit) const {
    const auto is_changed = [](uint32_t cell) { return cell & Stamp::kEverChanged; };
    for (auto end = cells_.begin(); end != cells_.end();) {
      const auto first = std::find_if(end, cells_.end(), is_changed);
      end = std::find_if_not(first, cells_.end(), is_changed);
      if (first != end) visit((first - cells_.begin()) << shift_, (end - first) << shift_);
    }
  }

 private:
  static constexpr int kFirstShift = 8;

  // Makes the cells so small that `size` is a whole number of them.
  void fit(uint32_t size) {
    if (size & ((1 << shift_) - 1)) [[unlikely]]
      split(std::countr_zero(size));
  }

  [[gnu::noinline]] void split(int shift) {
    const size_t count = cells_.size(), parts = 1 << (shift_ - shift);
    cells_.resize(count * parts);
    for (size_t index = count; index--;) {
      std::fill_n(&cells_[index * parts], parts, uint32_t{cells_[index]});
    }
    shift_ = shift;
  }

  // A cell stands for `1 << shift_` bytes.
  int shift_ = kFirstShift;
  std::vector<uint32_t> cells_;
};

}  // namespace emulator::races
