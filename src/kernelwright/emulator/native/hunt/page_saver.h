// The observer that has each page of global memory saved in the journal before a kernel uses it.
#pragma once

#include "isa/common/events.h"

namespace emulator::hunt {

class Recording;

class PageSaver {
 public:
  void on(Block& block, const event::BlockStart&);
  void on(Wave&, const event::Load& load) {
    if (recording_) save(load.access, false);
  }
  void on(Wave&, const event::Store& store) {
    if (recording_) save(store.access, true);
  }
  void on(Wave&, const event::Atomic& atomic) {
    if (recording_) save(atomic.access, true);
  }
  void on(Wave&, const event::ScalarLoad& load) {
    if (recording_) save(load.address, 4 * load.out.count, false);
  }

 private:
  static constexpr int kRecentBits = 7;

  // Of 64 pages in a row, a bit for each that has been saved for a read, and for a write.
  struct Group {
    uint64_t number;
    uint64_t saved[2];
  };

  void save(const Access& access, bool is_write);
  void save(uint64_t address, uint64_t bytes, bool is_write);

  Recording* recording_ = nullptr;
  // Pages that this launch has saved lately, which need no lock.
  uint64_t launch_number_ = 0;
  std::array<Group, 1 << kRecentBits> recent_;
};

}  // namespace emulator::hunt
