// Finds a load's result that is used before the s_waitcnt that covers it, and an asm statement's
// store to shared memory that another wave reads after a barrier with no wait before it.
//
// Only functions for which `always_waits` fails send the probes that this needs.
#pragma once

#include "checks/wait_counters.h"
#include "isa/common/events.h"

namespace emulator {

class MissingWaits {
 public:
  void on(Block&, const event::BlockStart&) {
    if (is_on_) *this = {};
  }
  void on(Block&, const event::Barrier&) {
    if (is_on_) pass_barrier();
  }
  void on(Wave& wave, const event::Probe& probe);
  template <typename Event>
    requires requires(Event event) { event.access; }
  void on(Wave& wave, const Event& event) {
    if (is_on_) [[unlikely]]
      note_access(wave, event.access, !std::is_same_v<Event, event::Store>);
  }

 private:
  struct Operation {
    Outstanding outstanding;
    int wave;
    Mask lanes;
    std::vector<uint64_t> stack;
    // For a store: where each lane's bytes start in shared memory, and how many there are.
    std::vector<uint32_t> offsets = {};
    uint32_t bytes = 0;
  };

  void pass_barrier();
  void note_access(Wave& wave, const Access& access, bool reads);
  void check_read(Wave& wave, const Access& access);

  bool is_on_ = false;
  std::array<std::vector<Operation>, kMaxWaves> outstanding_;
  // How many of a wave's last operations are those of the instruction that it is running.
  std::array<size_t, kMaxWaves> issued_{};
  // The stores that were outstanding at the last barrier.
  std::vector<Operation> late_stores_;
};

}  // namespace emulator
