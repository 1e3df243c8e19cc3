// One block of a launch. Its waves run in turn, each up to the next barrier.
#pragma once

#include "checks/observers.h"
#include "engine/dispatch.h"

namespace emulator {

class Block {
 public:
  void start(Dispatch& dispatch, uint64_t number);
  // Becomes a home for the copies of another block's waves that HangCheck or Detours runs.
  void start_as_copy(const Block& original);
  // Gives each wave this many turns of a loop, and says whether the block has ended. Throws a Stop
  // at a fault. With `gives_way`, a block that has polled goes no further than its next barrier.
  bool advance(int turns, bool gives_way = false);

  // A wave has looked at memory that another block may be about to change. It may be waiting
  // for that, so it gives way sooner.
  void note_polling(Wave& wave) {
    constexpr int kCost = 64;
    is_polling_ = true;
    wave.spend(kCost);
  }
  // Whether that happened in the last `advance`.
  bool is_polling() const { return is_polling_; }

  uint64_t number() const { return number_; }
  const Dim3& position() const { return position_; }
  Dim3 thread(uint32_t number) const;
  std::span<const std::unique_ptr<Wave>> waves() const { return {waves_.data(), wave_count_}; }

  Dispatch& dispatch() const { return *dispatch_; }
  const CodeObject& code() const { return *dispatch_->launch.kernel.object; }
  AllocationCache& allocations() const { return dispatch_->allocations; }
  uint8_t* shared() { return shared_.data(); }
  uint32_t shared_bytes() const { return shared_.size() - kSpareBytes; }
  bool is_copy() const { return is_copy_; }
  // Libraries look past their data in shared memory on purpose, and no caller could fix that.
  bool has_checked_shared_memory() const {
    return !is_copy_ && !dispatch_->launch.kernel.is_from_library;
  }

  template <typename Observer>
  Observer& observer() {
    return std::get<Observer>(observers.all);
  }
  Observers observers;

 private:
  // After shared memory, for a read that goes past its end.
  static constexpr uint32_t kSpareBytes = 16;

  void run_waves(int turns);
  bool has_wave(Wave::State state) const;

  Dispatch* dispatch_ = nullptr;
  uint64_t number_ = 0;
  Dim3 position_{};
  // Kept from one block to the next, so there may be more than `wave_count_`.
  std::vector<std::unique_ptr<Wave>> waves_;
  size_t wave_count_ = 0;
  std::vector<uint8_t> shared_;
  bool is_polling_ = false;
  bool is_copy_ = false;
};

template <typename Event>
[[gnu::always_inline]] inline void notify(Wave& wave, const Event& event) {
  if (std::is_base_of_v<event::Traced, Event> && !wave.is_traced) [[likely]]
    return;
  wave.block->observers.notify(wave, event);
}

inline void execute_next(Wave& wave) {
  const Instruction& instruction = *wave.next;
  wave.current = &instruction;
  wave.next = instruction.next;
  notify(wave, event::Step{});
  instruction.execute(wave);
}

}  // namespace emulator
