// Finds shared memory that is read while a direct load into it may still be on its way. The wave
// that began the load must wait for it, and must do so before the barrier if another wave reads.
//
// Only functions that have such a load send the probes that this needs.
#pragma once

#include "isa/common/events.h"

namespace emulator {

class DirectLoadWaits {
 public:
  void on(Block&, const event::BlockStart&) {
    if (is_on_) *this = {};
  }
  void on(Block& block, const event::Barrier&) {
    if (is_on_) pass_barrier(block);
  }
  void on(Wave& wave, const event::Probe& probe);
  void on(Wave& wave, const event::Wait& wait) {
    if (is_on_) finish(wave, vmcnt_of(wait.counters));
  }
  void on(Wave& wave, const event::Store& store) {
    if (is_on_ && store.data == kStaging) begin(wave, store.access);
  }
  void on(Wave& wave, const event::Load& load) {
    if (is_on_ && load.access.shared_lanes) check_read(wave, load.access);
  }

 private:
  struct DirectLoad {
    // The lanes of a read whose word at this distance from their offset is one that it fills.
    Mask lanes_filled(const Access& read, uint32_t distance) const;

    int wave;
    // Its place among its wave's operations that vmcnt counts.
    uint64_t number;
    Mask lanes;
    // Lane 0's place in shared memory.
    uint32_t start;
    uint32_t stride;
    uint32_t bytes;
    std::vector<uint64_t> stack;
  };

  void begin(const Wave& wave, const Access& access);
  // All but the wave's last `outstanding` operations have ended.
  void finish(const Wave& wave, uint32_t outstanding);
  void pass_barrier(const Block& block);
  void check_read(Wave& wave, const Access& access) const;
  void defer_fault(Wave& wave, const Access& access, const DirectLoad& load) const;

  bool is_on_ = false;
  std::array<uint64_t, kMaxWaves> counts_{};
  std::array<std::vector<DirectLoad>, kMaxWaves> outstanding_;
  // Those that were outstanding at the last barrier.
  std::vector<DirectLoad> late_;
};

}  // namespace emulator
