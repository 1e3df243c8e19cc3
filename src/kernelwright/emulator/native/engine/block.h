// One block of a launch. Its waves run in turn, each up to the next barrier.
#pragma once

#include "engine/dispatch.h"
#include "engine/doubts.h"
#include "engine/shared_memory.h"

namespace emulator {

class HangCheck;

class Block {
 public:
  void start(Dispatch& dispatch, uint64_t number);
  // Becomes a home for the copies of another block's waves that `check` runs.
  void start_as_copy(const Block& original, HangCheck& check);
  // Gives each wave this many turns of a loop, and says whether the block has ended. Throws a Stop
  // at a fault.
  bool advance(int turns);

  // A wave has looked at memory that another block may be about to change.
  void note_polling() { is_polling_ = true; }
  // Whether that happened in the last `advance`.
  bool is_polling() const { return is_polling_; }

  uint64_t number() const { return number_; }
  const Dim3& position() const { return position_; }
  Dim3 thread(uint32_t number) const;
  std::span<const std::unique_ptr<Wave>> waves() const { return {waves_.data(), wave_count_}; }

  Dispatch& dispatch() const { return *dispatch_; }
  const CodeObject& code() const { return *dispatch_->launch.kernel.object; }
  AllocationCache& allocations() const { return dispatch_->allocations; }
  SharedMemory& shared() { return shared_; }
  Doubts& doubts() { return doubts_; }
  HangCheck* hang_check() const { return hang_check_; }

 private:
  void run_waves(int turns);
  bool has_wave(Wave::State state) const;

  Dispatch* dispatch_ = nullptr;
  uint64_t number_ = 0;
  Dim3 position_{};
  // Kept from one block to the next, so there may be more than `wave_count_`.
  std::vector<std::unique_ptr<Wave>> waves_;
  size_t wave_count_ = 0;
  SharedMemory shared_;
  Doubts doubts_;
  bool is_polling_ = false;
  HangCheck* hang_check_ = nullptr;
};

}  // namespace emulator
