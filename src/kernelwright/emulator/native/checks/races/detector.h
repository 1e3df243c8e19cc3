// Compares each of a block's accesses with the history of its bytes, in a run in order.
#pragma once

#include "checks/races/screen.h"

namespace emulator::races {

class Detector {
 public:
  void start(const Block& block, Search& search);
  void check(Wave& wave, const Operation& operation, Screen& screen);
  // At gfx90a's barrier for a cooperative grid.
  void meet_grid(const Wave& wave);
  Ordering& ordering() { return ordering_; }

 private:
  // The part of an instruction's access that lies in one line.
  struct Piece {
    uint64_t line;
    bool is_shared;
    Bytes bytes = 0;
    Bytes changed = 0;
    LineHistory* history = nullptr;
  };

  void split(Wave& wave, const Operation& operation, Screen& screen);
  void each_own_read(const Use& use, auto visit) const;
  void note_read(const Use& read);
  void note_change(const Operation& operation, Use& use);
  Use use_of(const Piece& piece, const Operation& operation, Use use) const;
  void compare(const Wave& wave, const Access& access, const Piece& piece, const Use& use);
  bool is_signal(const Piece& piece, const Operation& operation, const Use& use) const;
  void send(const Piece& piece, const Operation& operation, const Use& use);
  void update_signal(LineHistory& line, Bytes bytes, const Moment& sender);
  void leave_grid_barrier(const Wave& wave);
  void receive(const LineHistory& line, Bytes bytes, int wave);

  Search* search_;
  Ordering ordering_;
  History shared_history_;
  // Each wave's last store or atomic.
  Times last_changes_;
  std::array<uint32_t, kMaxWaves> grid_barriers_;
  std::vector<Piece> pieces_;
};

}  // namespace emulator::races
