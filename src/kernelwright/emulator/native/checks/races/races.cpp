#include "checks/races/races.h"

#include "checks/races/detector.h"
#include "checks/races/screen.h"
#include "checks/races/search.h"
#include "engine/block.h"

namespace emulator {

struct Races::State {
  void check(Wave& wave, const races::Operation& operation) {
    const Mask shared_lanes = operation.access.shared_lanes;
    const bool is_watched = screen.mark_global(wave, operation);
    if (search->is_in_order()) {
      if (shared_lanes || is_watched) detector.check(wave, operation, screen);
    } else if (shared_lanes) {
      screen.mark_shared(wave, operation);
    }
  }

  races::Search* search;
  races::Screen screen;
  races::Detector detector;
};

Races::Races() : state_(new State) {}
Races::~Races() = default;

void Races::on(Block& block, const event::BlockStart&) {
  races::Search* const search = state_->search = block.dispatch().race_search;
  is_on_ = search && !block.is_copy();
  is_detecting_ = is_on_ && search->is_in_order();
  if (is_on_) state_->screen.start(block, *search);
  if (is_detecting_) state_->detector.start(block, *search);
}

void Races::on(Block&, const event::Barrier&) {
  if (is_on_) state_->screen.pass_barrier();
  if (is_detecting_) state_->detector.ordering().pass_barrier();
}

void Races::on(Wave& wave, const event::Load& load) {
  if (is_on_ && !state_->screen.is_plain_read_of_input(load.access))
    state_->check(wave, {load.access});
}

void Races::on(Wave& wave, const event::ScalarLoad& load) {
  if (!is_on_ || load.is_of_arguments || !state_->screen.is_watched(load.address)) return;
  const int lane = first_lane(wave.exec()) % kLanes;
  Access access;
  access.lanes = Mask{1} << lane;
  access.addresses[lane] = load.address;
  access.bytes = 4 * load.out.count;
  access.is_coherent = access.is_device_coherent = false;
  state_->check(wave, {access});
}

void Races::on(Wave& wave, const event::Store& store) {
  if (is_on_) state_->check(wave, {store.access, &store});
}

void Races::on(Wave& wave, const event::Atomic& atomic) {
  if (is_on_) state_->check(wave, {atomic.access, nullptr, &atomic});
}

void Races::on(Wave& wave, const event::Fence& fence) {
  if (is_detecting_) state_->detector.ordering().fence(wave.index, fence.releases);
}

void Races::on(Wave& wave, const event::GridBarrier&) {
  if (is_detecting_) state_->detector.meet_grid(wave);
}

void Races::note_wait(Wave& wave, const event::Wait& wait) {
  if (!vmcnt_of(wait.counters)) state_->detector.ordering().finish_stores(wave.index);
}

}  // namespace emulator
