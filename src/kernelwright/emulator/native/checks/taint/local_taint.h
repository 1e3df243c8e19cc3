// The taint of a block's shared memory, or of a wave's private memory.
#pragma once

#include <bit>
#include <cstring>
#include <vector>

#include "checks/taint/origin.h"

namespace emulator::taint {

// Each access is of up to four bytes.
class LocalTaint {
 public:
  void reset(size_t bytes, bool is_written) {
    // Spare bytes let four be read at any offset.
    size_ = bytes + 3;
    bits_.assign(is_written ? 0 : size_, 0xff);
    origins_.clear();
  }

  bool is_clean() const { return bits_.empty(); }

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
      bits_.resize(size_);
      origins_.resize(size_ / 4);
      origins_[offset / 4] = origins_[(offset + bytes - 1) / 4] = origin;
    }
    if (is_clean()) return;
    bytes == 4 ? std::memcpy(&bits_[offset], &bits, 4) : std::memcpy(&bits_[offset], &bits, bytes);
  }

 private:
  size_t size_ = 0;
  // Each stays empty for as long as it would hold only zeros.
  std::vector<uint8_t> bits_;
  // One for each four bytes.
  std::vector<Origin> origins_;
};

}  // namespace emulator::taint
