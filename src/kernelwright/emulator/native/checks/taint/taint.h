// Follows, bit by bit, the values that come from memory that nobody wrote, from an inactive lane,
// or from a load with a deferred fault. Reading, copying or computing with one is no fault. It
// becomes one when the value decides an address or an effect, or when a result is used.
//
// Where it is unclear whether a result depends on a tainted value, it counts as clean, so that
// correct code gets no finding. The copies that HangCheck runs need the opposite: see `is_strict`.
#pragma once

#include "checks/taint/wave_taint.h"

namespace emulator {

namespace taint {

class Detours;

// Libraries look past their data on purpose, and no caller could fix that. So in their kernels
// unwritten memory is only followed into the results, and is a fault where those are used.
bool is_checked(const Block& block, Origin origin);

}  // namespace taint

class Taint {
 public:
  Taint();
  ~Taint();

  void on(Block& block, const event::BlockStart&);
  void on(Block&, const event::Barrier&) { shared.settle(); }
  void on(Wave& wave, const event::Load& load);
  void on(Wave& wave, const event::ScalarLoad& load);
  void on(Wave& wave, const event::Store& store);
  void on(Wave& wave, const event::Atomic& atomic);
  void on(Wave& wave, const event::LaneGather& gather);
  void on(Wave& wave, const event::LaneRead& read);
  void on(Wave& wave, const event::LaneWrite& write);

  // All other events matter only once the wave has taint, so that most waves pay nothing for them.
  template <typename Event>
  auto on(Wave& wave, const Event& event)
      -> decltype(std::declval<taint::WaveTaint>().on(wave, event)) {
    if (of(wave)) of(wave)->on(wave, event);
  }

  // Null until the wave has had a tainted value.
  taint::WaveTaint* of(const Wave& wave) const { return active_[wave.index]; }
  // Starts to follow the wave, with all of its registers clean.
  taint::WaveTaint& start(Wave& wave);
  taint::Detours& detours();

  taint::Reads reads;
  DeferredFaults& deferred = reads.deferred;
  taint::LocalTaint shared;

 private:
  taint::WaveTaint& followed(Wave& wave) { return of(wave) ? *of(wave) : start(wave); }
  void update_shared(Wave& wave, const event::Atomic& atomic, taint::VectorTaint* returned);

  std::array<taint::WaveTaint*, kMaxWaves> active_{};
  std::array<std::unique_ptr<taint::WaveTaint>, kMaxWaves> storage_;
  // The lanes in which each wave has spilled a scalar register.
  std::array<Mask, kMaxWaves> spill_lanes_{};
  std::unique_ptr<taint::Detours> detours_;
};

}  // namespace emulator
