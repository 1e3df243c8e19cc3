// Which bytes of one allocation nobody has written. Several cores may use it at once.
//
// The host can write through a pointer unseen. So a byte counts as unwritten only while it, and the
// other unwritten bytes of its line, still hold what they held.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

namespace emulator {

// Fresh global memory holds this pair of bytes over and over. It is a NaN of every width from half
// to double, and an integer that no program is likely to write.
constexpr uint16_t kFreshPair = 0x7ffb;

// For a byte that a kernel wrote with a value that came from unwritten memory.
struct Mark {
  // Those of its bits that did. Without any, this is no mark.
  uint8_t bits = 0;
  uint8_t value = 0;
  // The number of a Trail, which says where the value came from.
  uint16_t trail : 15 = 0;
  // After an atomic update it is unknown.
  uint16_t has_value : 1 = false;
};

class Shadow : public std::enable_shared_from_this<Shadow> {
 public:
  static constexpr uint64_t kLineBytes = 64;

  struct Unwritten {
    uint32_t bits = 0;
    // 0 for bytes that no kernel has touched.
    uint16_t trail = 0;
  };

  // Where the latest copy outside kernels put bytes that nobody had written.
  struct Copied {
    uint64_t start = 0;
    uint64_t end = 0;
    uint16_t trail = 0;
  };

  // What it knew of some lines, so that a launch can be undone. Each is empty if it had none.
  struct Saved {
    uint64_t first_line = 0;
    std::vector<uint64_t> flags;
    std::vector<Mark> marks;
  };

  Shadow(uint64_t start, uint64_t size, bool is_written);

  // Whether all bytes are known to be written. The rest need not be called then.
  bool is_clean() const { return is_clean_.load(std::memory_order_relaxed); }
  bool has_marks() const { return marks_; }
  bool has_unwritten(uint64_t address, uint64_t bytes) const;
  // For up to four bytes.
  Unwritten read(uint64_t address, uint32_t bytes) const;

  void note_written(uint64_t address, uint64_t bytes);
  void mark(uint64_t address, Mark mark);
  // For bytes that have been copied, and noted as written. Returns whether any was unwritten.
  bool copy(uint64_t address, const Shadow& source, uint64_t source_address, uint64_t bytes);

  // `address` starts a line. Any of those bytes can then be restored.
  void save(uint64_t address, uint64_t bytes, Saved& saved) const;
  void restore(uint64_t address, uint64_t bytes, const Saved& saved);

  // Finds out whether it has become clean, and then frees its memory.
  void settle();
  // For a kernel that changes or frees the allocation, which other cores may be using.
  void settle_after_launch();
  static void end_launch();

  Copied copied;

 private:
  template <typename T>
  using Zeroed = std::unique_ptr<T[], decltype(&std::free)>;

  uint64_t flags_of(uint64_t line) const;
  uint64_t unwritten_in(uint64_t line) const;
  Mark mark_at(uint64_t offset) const;
  bool set_mark(uint64_t offset, Mark mark);
  void set_flags(uint64_t line, uint64_t flags);

  const uint64_t start_;
  const uint64_t size_;
  // For each line, a bit for each byte that is unwritten or has a mark.
  Zeroed<uint64_t> flags_{nullptr, std::free};
  // One for each byte, from the first mark on. Only the pages that are used take memory.
  Zeroed<Mark> own_marks_{nullptr, std::free};
  std::atomic<Mark*> marks_ = nullptr;
  std::once_flag makes_marks_;
  // The lines before this one have no flags.
  std::atomic<uint64_t> first_flagged_ = 0;
  std::atomic<bool> is_clean_;
  std::atomic<bool> is_listed_ = false;
};

}  // namespace emulator
