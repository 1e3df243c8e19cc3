// Memory that a copy, a fill or a tensor covers: a run of bytes, which may repeat at strides.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace emulator {

class Region {
 public:
  struct Repeat {
    uint64_t count;
    // In bytes.
    uint64_t stride;
  };

  // Runs that touch each other are joined, so a dense tensor is one run whatever its shape.
  Region(const void* start, uint64_t bytes, std::vector<Repeat> repeats = {})
      : start_(reinterpret_cast<uint64_t>(start)), bytes_(bytes) {
    std::ranges::sort(repeats, {}, &Repeat::stride);
    for (const auto [count, stride] : repeats) {
      if (count == 0 || bytes_ == 0) {
        bytes_ = 0;
      } else if (stride <= bytes_) {
        bytes_ += (count - 1) * stride;
      } else if (count > 1) {
        repeats_.push_back({count, stride});
      }
    }
  }

  uint64_t start() const { return start_; }
  uint64_t run_bytes() const { return bytes_; }
  const std::vector<Repeat>& repeats() const { return repeats_; }
  bool is_empty() const { return bytes_ == 0; }

  // Calls `visit(address, bytes)` for each run.
  template <typename Visit>
  void each_run(Visit visit) const {
    if (!is_empty()) each_run(visit, start_, repeats_.size());
  }

 private:
  template <typename Visit>
  void each_run(Visit& visit, uint64_t start, size_t depth) const {
    if (depth == 0) return visit(start, bytes_);
    const auto [count, stride] = repeats_[depth - 1];
    for (uint64_t index = 0; index < count; ++index) {
      depth == 1 ? visit(start + index * stride, bytes_)
                 : each_run(visit, start + index * stride, depth - 1);
    }
  }

  uint64_t start_;
  uint64_t bytes_;
  std::vector<Repeat> repeats_;
};

}  // namespace emulator
