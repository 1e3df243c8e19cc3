// The taint of a block's shared memory, or of a wave's private memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "checks/taint/origin.h"

namespace emulator::taint {

// Each access is of up to four bytes.
class LocalTaint {
 public:
  void reset(size_t bytes, bool is_written) {
    size_ = bytes + kSpareBytes;
    bits_.assign(is_written ? 0 : size_, 0xff);
    origins_.clear();
    first_tainted_ = 0;
  }

  bool is_clean() const { return bits_.empty(); }

  // Finds out whether it has become clean, after which an access costs nothing.
  void settle() {
    constexpr size_t kStep = 256;
    while (first_tainted_ < bits_.size()) {
      // The spare bytes are never written.
      const size_t end = std::min(first_tainted_ + kStep, size_ - kSpareBytes);
      uint8_t found = 0;
      for (size_t offset = first_tainted_; offset < end; ++offset) found |= bits_[offset];
      if (found) return;
      first_tainted_ += kStep;
    }
    bits_.clear();
  }

  uint32_t bits(size_t offset, uint32_t bytes) const {
    if (is_clean()) return 0;
    uint32_t bits;
    std::memcpy(&bits, &bits_[offset], sizeof bits);
    return bits & ~0u >> 8 * (4 - bytes);
  }

  // For what `bits` gave. It is 0 if nobody has written there.
  Origin origin(size_t offset, uint32_t bits) const {
    return origins_.empty() ? 0 : origins_[(offset + std::countr_zero(bits) / 8) / 4];
  }

  void write(size_t offset, uint32_t bytes, uint32_t bits, Origin origin) {
    if (bits) [[unlikely]] {
      first_tainted_ = std::min(first_tainted_, offset);
      bits_.resize(size_);
      origins_.resize(size_ / 4);
      origins_[offset / 4] = origins_[(offset + bytes - 1) / 4] = origin;
    }
    if (is_clean()) return;
    bytes == 4 ? std::memcpy(&bits_[offset], &bits, 4) : std::memcpy(&bits_[offset], &bits, bytes);
  }

 private:
  // They let four be read at any offset.
  static constexpr size_t kSpareBytes = 3;

  size_t size_ = 0;
  // The bytes before this one are clean.
  size_t first_tainted_ = 0;
  // Each stays empty for as long as it would hold only zeros.
  std::vector<uint8_t> bits_;
  // One for each four bytes.
  std::vector<Origin> origins_;
};

}  // namespace emulator::taint
