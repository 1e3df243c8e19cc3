#include "engine/block.h"

#include <algorithm>

namespace emulator {
namespace {

// How many barriers a block may pass at a time.
constexpr int kBlockBudget = 64;

Dim3 position_of(uint64_t number, const Dim3& sizes) {
  if (number < sizes[0]) return {uint32_t(number), 0, 0};
  const uint64_t row = number / sizes[0];
  return {uint32_t(number % sizes[0]), uint32_t(row % sizes[1]), uint32_t(row / sizes[1])};
}

void run_wave(Wave& wave, int turns) {
  wave.state = Wave::State::running;
  wave.budget = turns;
  do {
    execute_next(wave);
  } while (wave.state == Wave::State::running);
}

}  // namespace

void Block::start(Dispatch& dispatch, uint64_t number) {
  const Launch& launch = dispatch.launch;
  dispatch_ = &dispatch;
  number_ = number;
  position_ = position_of(number, launch.grid);
  shared_.assign(launch.kernel.shared_bytes + launch.dynamic_shared_bytes + kSpareBytes,
                 kFreshByte);
  wave_count_ = (dispatch.threads + kLanes - 1) / kLanes;
  // Not value-initialised, which would touch all 128 kB of registers.
  while (waves_.size() < wave_count_) waves_.emplace_back(new Wave);
  for (size_t index = 0; index < wave_count_; ++index) {
    waves_[index]->block = this;
    waves_[index]->index = index;
    dispatch.start(*waves_[index], position_);
  }
  observers.notify(*this, event::BlockStart{});
}

void Block::start_as_copy(const Block& original) {
  dispatch_ = original.dispatch_;
  shared_ = original.shared_;
  is_copy_ = true;
  observers.notify(*this, event::BlockStart{});
}

bool Block::advance(int turns, bool gives_way) {
  is_polling_ = false;
  for (int barriers = 0; barriers < kBlockBudget; ++barriers) {
    run_waves(turns);
    if (has_wave(Wave::State::paused)) return false;
    // As on hardware, a barrier does not wait for waves that have ended.
    if (!has_wave(Wave::State::at_barrier)) {
      observers.notify(*this, event::BlockEnd{});
      return true;
    }
    observers.notify(*this, event::Barrier{});
    for (const auto& wave : waves()) {
      if (wave->state == Wave::State::at_barrier) wave->state = Wave::State::paused;
    }
    if (gives_way && is_polling_) return false;
  }
  return false;
}

void Block::run_waves(int turns) {
  std::optional<Stop> first;
  for (const auto& wave : waves()) {
    try {
      if (wave->state == Wave::State::paused) run_wave(*wave, turns);
    } catch (const Stop& stop) {
      if (stop.role == Stop::cause || (!first && stop.role != Stop::symptom)) throw;
      if (!first) first = stop;
    }
  }
  if (first) throw *first;
}

bool Block::has_wave(Wave::State state) const {
  return std::ranges::any_of(waves(), [&](const auto& wave) { return wave->state == state; });
}

Dim3 Block::thread(uint32_t number) const { return position_of(number, dispatch_->launch.block); }

}  // namespace emulator
